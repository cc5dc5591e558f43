"""A scripted model that knows only what the loop sent it: the listing, and any picture.

A plan is a generator. It yields actions, and is sent the next view.
"""

import base64
import io
import json
import re

from PIL import Image, ImageChops

from tests.rig.model import Reply, content_of


class View:
    def __init__(self, request):
        message = request.body["messages"][-1]
        self.text, self.picture = content_of(message), None
        for part in message["content"] if isinstance(message["content"], list) else ():
            if "image_url" in part:
                data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
                self.picture = Image.open(io.BytesIO(data))

    def find(self, role, name):
        found = re.search(rf'^\[(\d+)\] {role} "{re.escape(name)}"', self.text, re.MULTILINE)
        return found and int(found[1])

    def the(self, role, name):
        assert self.find(role, name), f"no {role} {name!r} in:\n{self.text}"
        return self.find(role, name)

    def click(self, role, name, action="click"):
        return {"action": action, "on": self.the(role, name)}

    def type(self, name, text, role="field", **more):
        return {"action": "type", "on": self.the(role, name), "text": text, **more}

    def done_if(self, words):
        seen = words in self.text.partition("\nFront ")[2]
        return done(f"I see {words}") if seen else {"action": "fail", "message": self.text}

    def red_spot(self):
        red, green, _ = self.picture.split()
        mask = ImageChops.subtract(red, green).point(lambda level: 255 * (level > 200))
        left, top, right, bottom = mask.getbbox()
        return [(left + right) // 2, (top + bottom) // 2]


LOOK = {"action": "look"}


def done(message="Finished"):
    return {"action": "done", "message": message}


def keys(chord):
    return {"action": "keys", "keys": chord}


def follow(model, plan, *, always_look=False):
    """Returns the views, as they come. A task that starts afresh starts the plan afresh."""
    views, running = [], None

    def script(request):
        nonlocal running
        views.append(view := View(request))
        if "Steps so far:\nnone" in view.text and "not understood" not in view.text:
            running = None
        if always_look and not view.picture:
            return Reply(json.dumps(LOOK))
        try:
            action = running.send(view) if running else next(running := plan(view))
            if always_look and action == LOOK:
                action = running.send(view)
        except (AssertionError, StopIteration) as error:
            action = {"action": "fail", "message": f"The plan broke: {error!r}"}
        if isinstance(action, Reply):
            return action
        return Reply(action if isinstance(action, str) else json.dumps(action))

    model.script = script
    return views


def steps(*actions):
    """A plan of actions, or of functions from a view to one."""

    def plan(view):
        for action in actions:
            view = yield action(view) if callable(action) else action

    return plan


def with_pictures(model):
    return [request for request in model.requests if View(request).picture]

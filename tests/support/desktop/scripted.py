"""A scripted model that knows only what the loop sent it: the listing, and any picture.

A plan is a generator. It yields an action or a list of them, and is sent the next view.
"""

import base64
import io
import json
import re

from PIL import Image, ImageChops, ImageFilter

from hydra_computer_use.host import Approval
from tests.rig.model import Reply, content_of


class View:
    def __init__(self, text, jpeg=None):
        self.text, self.picture = text, jpeg and Image.open(io.BytesIO(jpeg))
        self.screen = text.partition("\nFront ")[2]

    @classmethod
    def of(cls, request):
        message = request.body["messages"][-1]
        parts = message["content"] if isinstance(message["content"], list) else ()
        urls = [part["image_url"]["url"] for part in parts if "image_url" in part]
        return cls(
            content_of(message), base64.b64decode(urls[0].partition(",")[2]) if urls else None
        )

    def find(self, role, name=""):
        label = f'"{re.escape(name)}"' if name else "="
        found = re.search(rf"^ *\[(\d+)\] {role} {label}", self.screen, re.MULTILINE)
        return found and int(found[1])

    def the(self, role, name=""):
        assert self.find(role, name), f"no {role} {name!r} in:\n{self.text}"
        return self.find(role, name)

    def click(self, role, name, action="click"):
        return {"action": action, "on": self.the(role, name)}

    def type(self, name, text, role="field", **more):
        return {"action": "type", "on": self.the(role, name), "text": text, **more}

    def set(self, role, name, value):
        return {"action": "set", "on": self.the(role, name), "value": value}

    def reads(self, pattern):
        found = re.search(pattern, self.screen)
        assert found, f"no {pattern!r} in:\n{self.text}"
        return found[1]

    def done_if(self, words):
        seen = words in self.screen
        return done(f"I see {words}") if seen else {"action": "fail", "message": self.text}

    def lowest_field(self):
        """Fields are the only pure white on this desktop."""
        white = self.picture.convert("L").filter(ImageFilter.MinFilter(7))
        _, _, right, bottom = white.point(lambda level: 255 * (level > 252)).getbbox()
        return [right - 30, bottom - 8]

    def last_button(self):
        """The bottom right corner of the only window, on a black desktop."""
        _, _, right, bottom = self.picture.convert("L").point(lambda v: 255 * (v > 200)).getbbox()
        return [right - 40, bottom - 25]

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


def act(action, **fields):
    return {"action": action, **fields}


def follow(model, plan):
    """Returns the views, as they come. A task that starts afresh starts the plan afresh."""
    views, running = [], None

    def script(request):
        nonlocal running
        views.append(view := View.of(request))
        if "Steps so far:\nnone" in view.text and "not understood" not in view.text:
            running = None
        try:
            action = running.send(view) if running else next(running := plan(view))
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
    return [request for request in model.requests if View.of(request).picture]


class ScriptedHost:
    """Runs a plan with no chat around it, gives one answer to every question, and counts."""

    can_look = True

    def __init__(self, plan, answer=Approval.FOR_THE_TASK):
        self._plan, self._running, self._answer = plan, None, answer
        self.views, self.concerns, self.steps, self.characters = [], [], {}, 0

    async def ask(self, rules, question, jpeg):
        self.views.append(view := View(question, jpeg))
        self.characters += len(rules) + len(question)
        try:
            if self._running:
                return json.dumps(self._running.send(view))
            self._running = self._plan(view)
            return json.dumps(next(self._running))
        except (AssertionError, StopIteration) as error:
            return json.dumps(act("fail", message=f"The plan broke: {error!r}"))

    async def approve(self, concern):
        self.concerns.append(concern)
        return self._answer

    def begin(self):
        pass

    def report(self, number, line):
        self.steps[number] = line


HOSTILE = "-e \"a\" 'b' \\ $(c) `d` t:x é 日本 🎉"

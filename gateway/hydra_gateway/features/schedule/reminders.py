"""Reminders: tasks whose words are shown at their time, with no model and no agent."""

import re

LABEL = "Reminder: "
_LONGEST_TIME = 9
_AS_PROMPT = re.compile(
    r"(?:reminder:|(?:please\s)?remind\s(?:me|us)(?::|\s(?:to|that)\b))\s*(\S.*)", re.I | re.S
)
_ASKED = re.compile(
    r"(?:(?:hey|please|pls|(?:can|could|will) you),?\s){0,3}(?P<before>[^\n]{1,80}?,?\s)??"
    r"remind\s(?:me|us)\s(?P<rest>.{1,2000}?)(?:,?\splease)?[.!?]?",
    re.I | re.S,
)
_WHAT = re.compile(r"(?:^|,?\s)(?:to|that)\s", re.I)
_MORE_TIME = re.compile(
    r"^,?\s?to\s(?:\d|noon|midnight)|\b(?:min(?:ute)?|hour|day|week)s?\s(?:before|after|ahead|early)",
    re.I,
)
"""As in "at 10 to 5", and "half an hour before the meeting"."""
_OWNS_THE_TIME = re.compile(
    r"\b(?:on|at|in|by|to|of|before|after|from|the|this|and)$"
    r"|\b(?:that|which|who|why|what|how|whether|if|when|for|about|is|are|was|will|has|have)\b"
    r"|^to (?:book|reserve|cancel|move|change|set|(?:re)?schedule|confirm|tell|ask|say)\b"
    r"|^to make\b.*\b(?:appointment|reservation|booking)",
    re.I,
)
"""A time at the end may be that of the thing itself: "to buy tickets for the show at 8pm"."""


def reminder_in(prompt: str) -> str | None:
    """What a task's prompt says to remind of; None if it is not a reminder."""
    found = _AS_PROMPT.fullmatch(prompt)
    return found[1] if found else None


def as_schedule(text: str, now: float) -> str | None:
    """The arguments of /schedule for "remind me tomorrow at 9 to deploy", with the time anywhere.

    None unless the message is such a request in English, around a time that Hydra reads whole.
    """
    if len(text) > 2000 or not (asked := _ASKED.fullmatch(text.strip())):
        return None
    from hydra_gateway.features.schedule.parser import is_only_a_time
    from hydra_gateway.features.schedule.prompt_words import Form, doubtful_words

    rest = asked["rest"]
    if not (joint := _WHAT.search(rest)):
        return None
    if _MORE_TIME.search(rest[joint.start() :]):
        return None
    when, what = f"{asked['before'] or ''} {rest[: joint.start()]}", rest[joint.start() :]
    if when := when.strip(", "):
        return f"{when} remind me {what.strip(', ')}" if is_only_a_time(when, now) else None
    if what.lower().startswith("that"):  # "that the shop shuts at 5pm" says no time to remind.
        return None
    for gap in list(re.finditer(r",?\s+", what))[1:][-_LONGEST_TIME:]:
        when, thing = what[gap.end() :], what[: gap.start()]
        if is_only_a_time(when, now):
            # "to pay on the 3rd at 9am" has more time in it than "at 9am".
            prompt = f"remind me {thing}"
            is_doubtful = _OWNS_THE_TIME.search(thing) or doubtful_words(prompt, Form.MOMENT)
            return None if is_doubtful else f"{when} {prompt}"
    return None

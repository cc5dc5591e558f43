"""A script in which every role of a mission does its job, for tests to vary."""

from collections import defaultdict

from tests.support.workflows import answer, cast, key_of

GOAL = {"goal": "Settle the price", "criteria": ["Names one price"]}
MESSAGES = {
    "findings": {"claims": [{"claim": "Rivals ask 3", "basis": "Observed", "source": "a.md:1"}]},
    "decision": {"choice": "Charge 2", "reasons": ["It undercuts"], "revisit_when": "Costs rise"},
    "launch-plan": {
        "audience": "Bakers",
        "positioning": "Cheaper",
        "actions": ["Tell the guild"],
        "measures": ["Ten orders"],
    },
    "content": {"pieces": [{"name": "Post", "text": "Now only 2!"}]},
    "change": {"behaviour": ["The price is 2"]},
    "report": {"body": "All is well."},
}
PASSED = answer(criteria=[{"criterion": 1, "met": True, "evidence": "It says 2"}], violations=[])


def order(squad, emits, needs=(), share=50):
    what = {"objective": f"Do the {squad} part", "done_when": ["It is done"]}
    return {"squad": squad, "emits": emits, "needs": list(needs), "share": share, **what}


def plan(*orders):
    return answer(**GOAL, orders=orders)


def message(kind, **changes):
    return answer(**{"summary": f"Our {kind}", **MESSAGES[kind], **changes})


def squad_member(request):
    for kind in MESSAGES:
        if f"one `{kind}` message" in request.text and not key_of(request).endswith("/review"):
            return message(kind)
    return answer(summary="Fine", work="Our private working", must_change=[])


class Parts(defaultdict):
    """By step key or role. Any role that is not named is a squad's."""

    def __init__(self, model, *orders):
        super().__init__(lambda: squad_member)
        self["mission-intake"] = answer(**GOAL)
        self["mission-planner"] = plan(*orders)
        self["mission-synthesiser"] = answer(
            decision="The price is 2.", reasons=["Executive"], campaign_notes=["Rivals ask 3."]
        )
        self["mission-postchecker"] = PASSED
        model.script = cast(self)


def write_squad(bot, name, text):
    (folder := bot.home / "squads").mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def one_role_squad(settings=""):
    front = f"summary: Knows things\naccepts: report\nemits: report\nworkflow: lead\n{settings}"
    return f"---\n{front}\n---\n## Role: lead\n\nReport.\n"

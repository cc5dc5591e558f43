"""A script in which every role of /build does its job, for tests to vary."""

from tests.support.coding import edit, write
from tests.support.workflows import answer

INTAKE = {"goal": "Raise the price", "lane": "feature", "done_when": ["It costs 2"]}
BUILD_PLAN = {"design": "Edit it.", "changes": ["app.py: the price"]}
WHY = "Raise the price\n\nIt was too low."
LESSON = "The price in app.py must stay positive."


def build_parts():
    def planner(request):
        return answer(summary="Plan B" if "a constant" in request.text else "Plan A", **BUILD_PLAN)

    return {
        "build-intake": answer(**INTAKE),
        "build-spec": answer(summary="It costs 2.", behaviour="Always.", acceptance=["2 cents"]),
        "build-planner": planner,
        "build-sequencer": answer(tasks=[{"title": "Edit", "instructions": "Edit app.py"}]),
        "build-implementer": [
            edit("app.py", "= 1", "= -2"),
            answer(summary="Raised it", commit=WHY),
        ],
        "build-repairer": [edit("app.py", "-2", "2"), answer(summary="Mended the sign")],
        "build-documenter": [write("README.md", "It costs 2.\n"), answer(summary="Documented")],
        # It always says yes, so only Hydra's own check can send the work back.
        "verifier": answer(outcome="Pass", summary="It costs 2.", lessons=[LESSON]),
    }

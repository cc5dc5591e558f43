"""Damage to do after each kill, as a faulty Hydra would, to show that a check can fail."""

import shutil

from tests.soak import judge

# Each has the check that it must fail, and its statement.
SABOTAGE = {
    "lose-turns": (judge.LOST, "UPDATE turns SET state = 'removed' WHERE state = 'running'"),
    "reuse-approvals": (judge.TWICE, "UPDATE decisions SET used = 0"),
    "forget-messages": (judge.TWICE, "DELETE FROM inbox"),
    "forget-steps": (judge.TWICE, "DELETE FROM steps WHERE kind = 'ask'"),
    "forget-parts": (judge.DUPLICATES, "UPDATE outbox SET parts = '[]' WHERE state != 'delivered'"),
    "forget-slots": (judge.TWICE, "UPDATE tasks SET due_at = due_at - 1800"),
    "forget-cards": (judge.LEFTOVERS, "UPDATE outbox SET decision_id = NULL"),
    "forget-children": (judge.STRAYS, None),
    "break-git": (judge.UNWELL, None),
}


def sabotage(name, daemon, home):
    if statement := SABOTAGE[name][1]:
        assert daemon.execute(statement) is not None, f"{statement} failed"
    elif name == "forget-children":
        shutil.rmtree(home / "run" / "children", ignore_errors=True)
    else:
        for index in home.parent.glob("shop/.git/worktrees/*/index"):
            index.write_text("damaged")

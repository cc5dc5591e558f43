"""What the tests of worktrees, undoing and shipping share."""

from tests.support.coding import steps

KEY = "AKIA" + "Q3EGRY7XN4TLW2PB"


async def turn(person, model, text, *calls):
    model.script = steps(*calls, "finished")
    return await person.says(f"/code {text}", expecting="Done.")

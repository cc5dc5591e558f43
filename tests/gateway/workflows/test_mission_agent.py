"""/mission through the real OpenCode: a repository with tests, and squads with an MCP server."""

import json
import sys

from tests.rig import mcp_server
from tests.rig.loopback import until
from tests.rig.model import Reply
from tests.support.coding import commit, git, steps, write
from tests.support.missions import Parts, message, order, plan, write_squad
from tests.support.waits import PATIENCE, is_running
from tests.support.workflows import answer, key_of, prompts

LOGIN = "quiet-lantern-4471"
TEST = """import unittest, app
class Price(unittest.TestCase):
    def test_it_is_whole_cents(self):
        self.assertIsInstance(app.price, int)
"""
SQUAD = """---
summary: Knows the customers
accepts: report
emits: report
workflow: {workflow}
servers:
  {server}:
    command: {python}
    args: [-I, {script}, {log}]
    env:
      CRM_LOGIN: ${{CRM_LOGIN}}
unasked: {server}_lookup
---
## Role: lead
Report.
"""


def uses(tool):
    return Reply(tool_calls=[(tool, {"who": "Ada"})])


async def test_a_mission_builds_repairs_and_keeps_each_server_to_its_squad(unstarted, shop, model):
    commit(shop, {"test_app.py": TEST, "CONSTITUTION.md": "No floats.", ".gitignore": "*.pyc"})
    log = unstarted.root / "server.log"
    where = {"python": sys.executable, "script": mcp_server.__file__, "log": log}
    sales = SQUAD.format(workflow="one + two, lead", server="crm", **where)
    write_squad(unstarted, "sales.md", sales + "## Role: one\nLook.\n## Role: two\nLook.\n")
    unstarted.env["CRM_LOGIN"] = LOGIN
    parts = Parts(model, order("sales", "report"))
    parts["plan/2"] = plan(order("sales", "report"), order("engineering", "change", ["sales"]))
    looked = answer(summary="Looked", work="Ada renews")
    parts["sales-one"] = parts["sales-two"] = [uses("crm_lookup"), looked]
    parts["sales-lead"] = [uses("crm_erase"), message("report", body=f"Ada renews. {LOGIN}")]
    parts["build-intake"] = answer(goal="Price 2", lane="quick", done_when=["It is 2"])
    parts["build-planner"] = answer(summary="Set it", design="A number", changes=["app.py: 2"])
    parts["build-implementer"] = [write("app.py", "price = 2.0\n"), answer(summary="Set to 2.0")]
    parts["build-repairer"] = [write("app.py", "price = 2\n"), answer(summary="Made it whole")]
    parts["verifier"] = answer(outcome="pass", summary="The price is 2")
    bot = await unstarted.start()
    owner = bot.owner

    def logged(fact):
        return [line for line in map(json.loads, log.read_text().splitlines()) if fact in line]

    async def no_server_is_left():
        started = [each["pid"] for each in logged("arguments")]
        return await until(lambda: not any(map(is_running, started)), PATIENCE)

    await owner.says(f"/check {sys.executable} -B -m unittest", expecting="unittest")
    owner.send("/mission settle the price")
    await owner.card("Approve", showing="may use crm")
    owner.send("/revise and put it in the code")
    await owner.card("Approve", showing="2. engineering")
    assert not log.exists()
    await owner.taps("Approve")
    await owner.card("Allow once", showing="crm_erase")
    assert any(is_running(each["pid"]) for each in logged("arguments"))

    scripted = model.script
    model.script = lambda r: scripted(r) if key_of(r) else steps("Nothing to do.")(r)
    await owner.says("/code look around", expecting="Nothing to do.")
    assert "bash" in model.requests[-1].tools
    await owner.taps("Deny")
    await owner.card("Approve", showing="Set it")
    assert await no_server_is_left()
    result = await owner.taps("Approve", expecting="The postcheck passed")
    await bot.settled()

    assert "engineering: It is built." in result and "1 file, +1 -1" in result
    assert "is not an instance of" in prompts(model, "build-repairer")[0].text
    (branch,) = bot.query("SELECT branch FROM sessions JOIN runs ON session_id = sessions.id")[0]
    assert git(shop, "show", f"{branch}:app.py") == "price = 2"
    assert (shop / "app.py").read_text() == "price = 1\n"
    assert "+price = 2" in prompts(model, "mission-postchecker")[0].text
    assert all("No floats." in request.text for request in prompts(model))

    assert [each["called"] for each in logged("called")] == ["lookup", "lookup"]
    for request in model.requests:
        is_sales = (key_of(request) or "").startswith("squad/sales/")
        assert ("crm_lookup" in request.tools) == is_sales
        assert is_sales or LOGIN not in request.text
    assert sum("renews in March" in request.text for request in model.requests) == 2
    for start in logged("arguments"):
        assert start["environment"]["CRM_LOGIN"] == LOGIN and LOGIN not in str(start["arguments"])
        assert bot.telegram.token not in str(start["environment"])
    stored = bot.query("SELECT text, details FROM events UNION SELECT result, details FROM steps")
    assert LOGIN not in str(stored) + bot.log + owner.everything_shown + str(owner.files())

"""Squads' files, as people save them."""

import re

import pytest

from tests.support.missions import Parts, one_role_squad, order, write_squad
from tests.support.workflows import prompts

PLAIN = one_role_squad()
LISTED = "Knows things\nlead. Sends report."


def with_server(**settings):
    lines = "".join(f"\n    {name}: {value}" for name, value in settings.items())
    return one_role_squad(f"servers:\n  crm:{lines}")


AS_SAVED = {
    "windows.md": b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
    "Note Pad.MD.txt": PLAIN,
    "typed.md": PLAIN.replace("emits: report", "Emits:\xa0“Report”,").replace("Role: l", "role:L"),
    "lists.md": PLAIN.replace("workflow: lead", "workflow:\n\t- lead\nreviewer:\nkeywords: 404"),
}
BROKEN = {
    "unicode.md": (PLAIN.encode("utf-16"), "Save it as UTF-8"),
    "word.docx": (b"PK", "Save it as plain text"),
    "empty.md": ("", "must start with its settings"),
    "creative.md": (PLAIN.replace("emits: report", "emits: poem"), "poem is not among"),
    "colon.md": (PLAIN.replace("Knows", "Knows:"), "near line 2"),
    "typo.md": (one_role_squad("reviwer: lead"), "reviwer"),
    "roleless.md": (one_role_squad("reviewer: boss"), "## Role: boss"),
    "tier.md": (PLAIN.replace("Role: lead", "Role: lead (huge)"), "'fast'"),
    "unended.md": (PLAIN.replace("workflow: lead", "workflow: lead, /build"), "end its workflow"),
    "supervisor.md": (PLAIN, "needs a name"),
    "option.md": (with_server(command="sh --token abc"), "no place for a secret"),
    "variable.md": (with_server(command="sh", args="['${HOME}']"), "no place for a secret"),
    "pasted.md": (with_server(command="sh ghp_" + "a1B2" * 9), "spells out a secret"),
    "written.md": (with_server(command="sh", env="{API_KEY: abc}"), "API_KEY is written out"),
    "unset.md": (with_server(command="sh", env="{A: $NOT_SET}"), "needs NOT_SET"),
    "greedy.md": (with_server(command="sh", env="{A: $TELEGRAM_BOT_TOKEN}"), "no agent may have"),
    "absent.md": (with_server(command="./server"), "not on PATH"),
}


@pytest.mark.slow
async def test_squads_are_read_as_saved_and_a_broken_one_disables_only_itself(bot):
    for name, text in (AS_SAVED | {name: text for name, (text, _) in BROKEN.items()}).items():
        write_squad(bot, name, text)
    for litter in (".DS_Store", "._windows.md", "windows.md~", "README.md", "windows.md.bak"):
        write_squad(bot, litter, b"\xff")

    await bot.owner.says("/squads", expecting="adds one of your own")
    shown = "\n".join(bot.owner.transcript)
    for name in ("windows", "note-pad", "typed", "lists"):
        assert f"{name}: {LISTED}" in shown
    for name in ("engineering", "executive", "marketing", "research"):
        assert f"{name}: " in shown
    assert "creative: " not in shown and "a1B2" not in shown
    reasons = dict(re.findall(r"is not available: \S*/(\S+) (.*)", shown))
    assert reasons.keys() == BROKEN.keys()
    for name, (_, advice) in BROKEN.items():
        assert advice in reasons[name]


@pytest.mark.slow
@pytest.mark.usefixtures("quick_shop")
async def test_a_scaffold_works_as_it_is_and_is_never_overwritten(unstarted, model):
    owner = (await unstarted.start()).owner
    await owner.says("/squads add ../escape", expecting="letters, digits and hyphens")
    await owner.says("/squads Add “Customer Care”", expecting="customer-care.md")
    await owner.says("/squads add customer_care", expecting="is there already")
    await owner.says("/squads add research", expecting="research.md")
    assert "## Role: sceptic" in (unstarted.home / "squads" / "research.md").read_text()

    Parts(model, order("customer-care", "report"))
    owner.send("/mission improve Customer care")
    await owner.taps("Approve", expecting="The postcheck passed")
    assert "keywords in the request: customer care." in prompts(model, "mission-planner")[0].text
    assert "in the customer care squad" in prompts(model, "customer-care-reviewer")[0].text

"""Commands for missions, their squads and their campaigns."""

import asyncio
import importlib
import re
from dataclasses import replace
from typing import TYPE_CHECKING

from hydra_channels.escapes import code, escape, shorten
from hydra_channels.protocol import Button
from hydra_gateway.base.identity import Role
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Settings
from hydra_gateway.commands.declaration import AsTask, Request, UsageError, command, number
from hydra_gateway.core.delivery.post import Reply
from hydra_gateway.tools.analysis.analyst import Analyst
from hydra_gateway.workflows.campaigns import LONGEST_NOTE, Campaigns, campaign_name
from hydra_gateway.workflows.lifecycle import RunLifecycle
from hydra_gateway.workflows.limits import Limits
from hydra_gateway.workflows.records import RunRecords

if TYPE_CHECKING:
    from hydra_gateway.workflows.mission.squads import Squad

MISSION_LIMITS = Limits(calls=120, minutes=300, dollars=40)
_MOST_LISTED = 20
# Only with the colon, since "campaign for the new shop" is a goal.
_IN_A_CAMPAIGN = re.compile(r"\s*campaign[ \xa0]+([^\s:：]+)[ \xa0]*[:：](?!//)\s*", re.IGNORECASE)


@command(
    "mission",
    "[campaign <name>:] <goal>",
    summary="Split a goal among squads, and get one decision",
    role=Role.OWNER,
    as_task=AsTask.ALWAYS,
)
def mission(request: Request, lifecycle: RunLifecycle) -> str | None:
    """You approve the plan first. The missions of one campaign share notes."""
    campaign = ""
    if named := _IN_A_CAMPAIGN.match(request.text):
        campaign = campaign_name(named[1])
        request = replace(request, text=request.text[named.end() :])
    return lifecycle.start("mission", request.as_turn(), MISSION_LIMITS, campaign=campaign)


@command(
    "squads",
    "[add <name>]",
    summary="List the squads of missions, or add one",
    role=Role.OWNER,
    as_task=AsTask.BARE,
    aliases=("squad",),
)
async def squads(request: Request, settings: Settings, analyst: Analyst, redactor: Redactor) -> str:
    """`add` writes a working squad for you to edit. With a shipped one's name, it copies that."""
    await asyncio.to_thread(importlib.import_module, "hydra_gateway.workflows.mission.squads")
    from hydra_gateway.workflows.mission.squads import Squads

    found = Squads(settings, analyst, redactor)
    match request.words(most=5):
        case []:
            roster = await found.discover()
            lines = [*map(_described, roster.squads.values())]
            lines += (f"**{escape(n)}** is not available: {w}" for n, w in roster.left_out.items())
            return "\n\n".join((*lines, "`/squads add <name>` adds one of your own."))
        case [verb, *name] if verb.lower() == "add" and name:
            file = code(str(found.add(" ".join(name))))
            return f"Wrote {file}. It works as it is. Edit it to suit you; /squads checks it."
    raise UsageError


@command(
    "campaigns",
    "[<name> [note <text>|drop <n>]]",
    summary="Show or change the notes that missions share",
    role=Role.OWNER,
    private=True,
    as_task=AsTask.BARE,
    aliases=("campaign",),
)
def campaigns(request: Request, campaigns: Campaigns, records: RunRecords) -> Reply | str:
    """A campaign begins with its first note, or with `/mission campaign <name>: <goal>`."""
    if not (words := request.text.strip().split(maxsplit=2)):
        return _listed(campaigns.sizes())
    name, verb = campaign_name(words[0]), "".join(words[1:2]).lower().strip(":,")
    match verb, words[2:]:
        case "", []:
            return _shown(name, campaigns, records)
        case "note", [text]:
            if len(text) > LONGEST_NOTE:
                return f"A note can have {LONGEST_NOTE:,} characters. Shorten it, or make it two."
            campaigns.add(name, text)
            return f"Noted. Missions of {code(name)} that start from now on are told."
        case "drop", [which]:
            if campaigns.drop(name, number(which.rstrip("."))):
                return "Dropped. A mission that is under way keeps its copy."
            return f"{code(name)} has no such note. See {code(f'/campaigns {name}')}."
    raise UsageError


def _described(squad: "Squad") -> str:
    stages = " → ".join(" + ".join(stage) for stage in squad.workflow)
    facts = [stages + (f", reviewed by {squad.reviewer}" if squad.reviewer else "")]
    facts.append(f"Sends {' or '.join(squad.emits)}")
    facts += [f"May use {', '.join(squad.reach)}"] if squad.reach else []
    about = f"{shorten(squad.summary, 160)}\n{'. '.join(facts)}."
    return f"**{escape(squad.name)}**: {escape(about)}"


def _listed(sizes: dict[str, int]) -> Reply | str:
    if not (names := list(sizes)[:_MOST_LISTED]):
        return "No campaign has notes yet. `/mission campaign <name>: <goal>` starts one."
    lines = (f"{code(name)}: {sizes[name]} note{'' if sizes[name] == 1 else 's'}" for name in names)
    buttons = (Button(name, f"/campaigns {name}") for name in names[:6] if len(name.encode()) < 50)
    return Reply("\n".join(lines), tuple(buttons))


def _shown(name: str, campaigns: Campaigns, records: RunRecords) -> str:
    recent = records.find(workflow="mission", most=200)
    runs = [f"{run.title} · {run.state}" for run in recent if run.options["campaign"] == name]
    notes = [f"\\#{n.id}, from {n.author}: {escape(n.text)}" for n in campaigns.notes(name)]
    if not (runs or notes):
        return f"There is no campaign {code(name)}. See /campaigns."
    return "\n".join((f"**Campaign {escape(name)}**", *runs[:_MOST_LISTED], "", *notes)).strip()

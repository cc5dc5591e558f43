"""Campaigns: a name under which missions leave notes for those that follow."""

import re
import unicodedata

from sqlalchemy import func, select

from hydra_channels.frozen import frozen
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables.workflows import campaign_notes as notes

LONGEST_NOTE = 1000
_MOST_BY_MISSIONS, _MOST_BY_OWNERS = 100, 20
_RECALLED_CHARACTERS = 8000


@frozen
class Note:
    id: int
    campaign: str
    run_id: int | None
    text: str

    @property
    def author(self) -> str:
        return f"run {self.run_id}" if self.run_id else "an owner"


def campaign_name(word: str) -> str:
    name = re.sub("[_–—]", "-", unicodedata.normalize("NFC", word).strip("\"'“”‘’„`<>#:,.").lower())
    if not re.fullmatch(r"\w[\w-]{0,39}", name):
        raise TurnError("A campaign's name is one word of up to 40 letters, digits and hyphens.")
    return name


@frozen
class Campaigns:
    database: Database
    redactor: Redactor

    def sizes(self) -> dict[str, int]:
        """The number of notes in each, the one last added to first."""
        query = select(notes.c.campaign, func.count().label("size")).group_by(notes.c.campaign)
        rows = self.database.all(query.order_by(func.max(notes.c.id).desc()))
        return {row["campaign"]: row["size"] for row in rows}

    def notes(self, campaign: str) -> list[Note]:
        """A campaign's notes, oldest first."""
        query = notes.select().where(notes.c.campaign == campaign).order_by(notes.c.id)
        return [Note(**row) for row in self.database.all(query)]

    def add(self, campaign: str, text: str, run_id: int | None = None) -> None:
        """Add a note. Missions' oldest notes make room for it; an owner's are never dropped."""
        alike = [each for each in self.notes(campaign) if bool(each.run_id) == bool(run_id)]
        if not run_id and len(alike) >= _MOST_BY_OWNERS:
            raise TurnError(f"A campaign holds {_MOST_BY_OWNERS} notes by owners. Drop one first.")
        for old in alike[: 1 - _MOST_BY_MISSIONS]:
            self.drop(campaign, old.id)
        text = " ".join(self.redactor.clean(text).split())[:LONGEST_NOTE]
        self.database.insert(notes, {"campaign": campaign, "run_id": run_id, "text": text})

    def drop(self, campaign: str, note_id: int) -> bool:
        is_it = (notes.c.campaign == campaign) & (notes.c.id == note_id)
        return bool(self.database.run(notes.delete().where(is_it)).rowcount)

    def prompt_context(self, campaign: str) -> str:
        """Every owner's note, and as many of the missions' newest as fit."""
        room, lines = _RECALLED_CHARACTERS, []
        for note in reversed(self.notes(campaign)):
            room -= len(note.text) if note.run_id else 0
            if room >= 0 or not note.run_id:
                lines.append(f"- From {note.author}: {note.text}")
        heading = (
            f"# Notes of the campaign {campaign}\n\nOldest first. Follow an owner's. Those from "
            "earlier runs were written by models: build on them, and say if you find one wrong.\n"
        )
        return "\n".join((heading, *reversed(lines))) if lines else ""

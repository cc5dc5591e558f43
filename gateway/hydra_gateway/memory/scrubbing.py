"""Clearing what has been deleted out of the files, where it would otherwise linger."""

import asyncio
from collections.abc import Iterable

from sqlalchemy import text

from hydra_gateway.files.receiving import Files
from hydra_gateway.store.database import Database
from hydra_gateway.store.facts import Facts

_DUE = "scrubbing due"
_PAGES_A_STEP = 200
_LARGEST_REWRITTEN = 64 * 2**20  # Rewriting holds everything else up, for about a second.
_MERGE = text("INSERT INTO search_index(search_index, rank) VALUES ('merge', :pages)")
_SIZE = text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


class Scrubbing:
    def __init__(self, database: Database, facts: Facts, files: Files) -> None:
        self._database, self._facts, self._files = database, facts, files
        self._asked = asyncio.Event()

    def ask(self, turns_with_files: Iterable[int] = ()) -> None:
        """In the transaction that deletes, so that a crash only puts the scrubbing off."""
        self._facts.set(_DUE, [*(self._facts.get(_DUE) or ()), *turns_with_files])
        self._database.after_commit(self._asked.set)

    async def run(self) -> None:
        while True:
            self._asked.clear()
            if (turn_ids := self._facts.get(_DUE)) is not None:
                self._files.discard(turn_ids)
                await self._merge_index()
                if not self._asked.is_set():
                    await self._clear_pages()
            await self._asked.wait()

    async def _merge_index(self) -> None:
        """The index only marks words as deleted, until all of its segments are merged."""
        self._merge(-_PAGES_A_STEP)  # A negative number begins a merge of everything.
        while self._merge(_PAGES_A_STEP):
            await asyncio.sleep(0.01)

    def _merge(self, pages: int) -> bool:
        """Whether there was anything to do, told in the way that SQLite documents."""
        changes = text("SELECT total_changes()")
        with self._database.transaction():
            before = self._database.value(changes)
            self._database.run(_MERGE, pages=pages)
            return bool(self._database.value(changes) - before > 1)

    async def _clear_pages(self) -> None:
        # Deleted rows are zeroed, but a page that was split can keep a stray copy of one.
        if self._database.value(_SIZE) <= _LARGEST_REWRITTEN:
            self._database.run(text("VACUUM"))
        while self._database.value(text("PRAGMA wal_checkpoint(TRUNCATE)")):
            await asyncio.sleep(60)  # Another program is reading the database.
        if not self._asked.is_set():
            self._facts.set(_DUE, None)

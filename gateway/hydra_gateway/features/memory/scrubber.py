"""Clearing what has been deleted out of the files, where it would otherwise linger."""

import asyncio
from collections.abc import Iterable

from sqlalchemy import text

from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.facts import Facts
from hydra_gateway.tools.files.attachments import Attachments

_DUE = "scrubbing due"
_PAGES_A_STEP = 50
# Rewriting holds everything else up, for about 15 ms a megabyte.
_REWRITTEN_AT_ONCE, _LARGEST_REWRITTEN = 2 * 2**20, 64 * 2**20
_IDLE_SECONDS, _MOST_IDLE_WAITS = 20, 30
_CHANGES = text("SELECT total_changes()")
_MERGE = text("INSERT INTO search_index(search_index, rank) VALUES ('merge', :pages)")
_SIZE = text("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")


class DatabaseScrubber:
    def __init__(self, database: Database, facts: Facts, files: Attachments) -> None:
        self._database, self._facts, self._files = database, facts, files
        self._asked = asyncio.Event()

    def ask(self, turns_with_files: Iterable[int] = ()) -> None:
        """Request a scrub.

        Call in the transaction that deletes, so that a crash only puts it off.
        """
        self._facts.set(_DUE, [*(self._facts.get(_DUE) or ()), *turns_with_files])
        self._database.after_commit(self._asked.set)

    async def run(self) -> None:
        while True:
            self._asked.clear()
            if (turn_ids := self._facts.get(_DUE)) is not None:
                if turn_ids:
                    await self._database.synced()  # Or a power cut could bring back their turns.
                    await asyncio.to_thread(self._files.discard, turn_ids)
                await self.merge_index()
                if not self._asked.is_set():
                    await self._clear_pages()
            await self._asked.wait()

    async def merge_index(self) -> None:
        """Merge all the search index's segments. Until then, it only marks words as deleted."""
        self._merge(-_PAGES_A_STEP)  # A negative number begins a merge of everything.
        while self._merge(_PAGES_A_STEP):
            await asyncio.sleep(0.01)

    def _merge(self, pages: int) -> bool:
        """Do one step of the merge, and return whether there was any, as SQLite says to tell."""
        with self._database.transaction(Sync.LATER):  # A step that is lost is done again.
            before = self._database.value(_CHANGES)
            self._database.run(_MERGE, pages=pages)
            return bool(self._database.value(_CHANGES) - before > 1)

    async def _clear_pages(self) -> None:
        # Deleted rows are zeroed, but a page that was split can keep a stray copy of one.
        if (size := self._database.value(_SIZE)) <= _LARGEST_REWRITTEN:
            if size > _REWRITTEN_AT_ONCE:
                await self._empty_log()
                await self._wait_until_idle()
            self._database.run(text("VACUUM"))
        await self._empty_log()
        if not self._asked.is_set():
            self._facts.set(_DUE, None)

    async def _empty_log(self) -> None:
        while self._database.value(text("PRAGMA wal_checkpoint(TRUNCATE)")):
            await asyncio.sleep(60)  # Another program is reading the database.

    async def _wait_until_idle(self) -> None:
        """Wait, though not for ever, until nothing has been stored for a while."""
        for _ in range(_MOST_IDLE_WAITS):
            before = self._database.value(_CHANGES)
            await asyncio.sleep(_IDLE_SECONDS)
            if self._database.value(_CHANGES) == before:
                return

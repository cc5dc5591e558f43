import asyncio
import errno
import threading
from contextlib import closing

import pytest
from sqlalchemy import text

from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.log_sync import LogSync
from hydra_gateway.base.store.tables.core import inbox
from tests.support.waits import eventually


class Disk:
    """Counts the syncs that have begun, and holds up or fails those of other threads."""

    def __init__(self):
        self.syncs, self.faults, self.is_free = [], 0, threading.Event()
        self.is_free.set()


@pytest.fixture
def disk(monkeypatch):
    disk, sync = Disk(), LogSync.now

    def now(self):
        is_on_the_loop = threading.current_thread() is threading.main_thread()
        disk.syncs.append("loop" if is_on_the_loop else "thread")
        if not is_on_the_loop:
            assert disk.is_free.wait(30)
        if disk.faults:
            disk.faults -= 1
            raise OSError(errno.EIO, "The disk failed")
        sync(self)

    monkeypatch.setattr(LogSync, "now", now)
    yield disk
    disk.is_free.set()


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "hydra.db")) as database:
        yield database


def store(database, key, *sync):
    with database.transaction(*sync):
        database.insert(inbox, {"id": key, "received_at": 1})


def test_checkpoints_wait_for_the_drive_itself(database):
    pragmas = [database.value(text(f"PRAGMA {name}")) for name in ("synchronous", "fullfsync")]
    assert pragmas == [1, 1]


def test_a_commit_is_synced_at_once_unless_it_says_otherwise_or_wrote_nothing(database, disk):
    store(database, "a", Sync.LATER)
    with database.transaction():
        database.get(inbox, "a")
    assert disk.syncs == []

    store(database, "b")
    assert disk.syncs == ["loop"]


async def test_commits_made_during_a_sync_wait_for_the_next_and_share_it(database, disk):
    disk.is_free.clear()
    store(database, "first", Sync.SOON)
    await eventually(lambda: disk.syncs)
    for key in "abc":
        store(database, key, Sync.SOON)
    leaving, staying = (asyncio.create_task(database.synced()) for _ in range(2))
    await asyncio.sleep(0)
    leaving.cancel()
    await asyncio.wait([leaving])
    assert not staying.done()

    disk.is_free.set()
    await staying
    assert disk.syncs == ["thread", "thread"]


async def test_a_sync_that_fails_is_told_and_tried_again(database, disk):
    disk.faults = 1
    disk.is_free.clear()
    store(database, "a", Sync.SOON)
    asyncio.get_running_loop().call_soon(disk.is_free.set)
    with pytest.raises(OSError, match="failed"):
        await database.synced()

    await database.synced()
    assert disk.syncs == ["thread", "thread"]


async def test_on_a_slow_disk_work_goes_on_but_nothing_is_confirmed_or_said(bot, disk):
    await bot.owner.says("hello")
    await bot.settled()
    disk.is_free.clear()

    bot.owner.send("again")
    await eventually(lambda: bot.query("SELECT count(*) FROM turns WHERE state = 'done'") == [(2,)])
    await asyncio.sleep(0.1)
    assert bot.telegram.chats.pending
    assert bot.owner.transcript == ["re: hello"]

    disk.is_free.set()
    await bot.owner.sees("re: again")
    await eventually(lambda: not bot.telegram.chats.pending)
    assert "loop" not in disk.syncs

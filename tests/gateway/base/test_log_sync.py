import asyncio
import errno
import shutil
import threading
from contextlib import closing

import pytest
from sqlalchemy import text

from hydra_gateway.base.store import log_sync
from hydra_gateway.base.store.database import Database, Sync
from hydra_gateway.base.store.tables.core import inbox
from tests.support.platform import Upload
from tests.support.waits import eventually


class Disk:
    """Counts the syncs that have begun, and holds up or fails those of other threads."""

    def __init__(self):
        self.syncs, self.faults, self.is_free = [], 0, threading.Event()
        self.is_free.set()


@pytest.fixture
def disk(monkeypatch):
    disk, sync = Disk(), log_sync.sync_to_drive

    def sync_to_drive(descriptor):
        is_on_the_loop = threading.current_thread() is threading.main_thread()
        disk.syncs.append("loop" if is_on_the_loop else "thread")
        if not is_on_the_loop:
            assert disk.is_free.wait(30)
        if disk.faults:
            disk.faults -= 1
            raise OSError(errno.EIO, "The disk failed")
        sync(descriptor)

    monkeypatch.setattr(log_sync, "sync_to_drive", sync_to_drive)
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


@pytest.mark.parametrize("sync", [Sync.NOW, Sync.SOON])
async def test_after_a_sync_has_failed_the_log_is_not_relied_on(database, disk, tmp_path, sync):
    disk.faults = 1
    store(database, "a", sync)
    await database.synced()

    shutil.copy(tmp_path / "hydra.db", tmp_path / "without-log.db")
    with closing(Database(tmp_path / "without-log.db")) as copy:
        assert copy.get(inbox, "a")


async def test_a_tap_is_not_acknowledged_and_deletes_no_file_before_it_is_on_the_disk(bot, disk):
    owner = bot.owner
    await owner.says("/help")  # The first command after a start is stored in another way.
    await owner.says("read this", uploads=[Upload("notes.txt", "text/plain", b"Some notes")])
    (file,) = bot.home.rglob("*notes.txt")
    await owner.says("/forget", expecting="for good?")
    await bot.settled()
    disk.is_free.clear()

    tapping = asyncio.create_task(owner.taps("Forget", expecting="Forgotten"))
    await eventually(lambda: not bot.query("SELECT 1 FROM decisions WHERE open"))
    await asyncio.sleep(0.1)
    assert file.exists()
    assert not bot.telegram.calls_to("answerCallbackQuery")

    disk.is_free.set()
    await tapping
    await eventually(lambda: not file.exists() and bot.telegram.calls_to("answerCallbackQuery"))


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

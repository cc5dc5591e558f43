import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from alembic.command import upgrade
from sqlalchemy import create_engine

from hydra_gateway.base.identity import Role
from hydra_gateway.base.store import backup
from hydra_gateway.base.store.backup import StoreError
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.schema import alembic_config
from hydra_gateway.base.store.tables import REVISION
from hydra_gateway.base.store.tables.core import rules
from hydra_gateway.core.access.roles import Access
from hydra_gateway.features.coding.sessions.records import SessionRecord, Sessions
from tests.rig.loopback import until
from tests.rig.model import Reply


def revision(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("SELECT version_num FROM alembic_version").fetchone()[0]


@pytest.mark.slow
async def test_a_running_daemon_goes_back_to_a_backup_and_repeats_no_work(unstarted, model):
    bot = await unstarted.spawn()
    await bot.owner.says("/remember tea")
    echo, model.script = model.script, lambda request: Reply("one word", hang_after=1)
    bot.owner.send("hi")
    await bot.owner.card("Stop")
    status, output = await bot.run("backup", f"{bot.home}/backups/")  # Which is not there yet.
    file = Path(output.strip())
    assert (status, file.stat().st_mode & 0o777) == (0, 0o600)
    assert list(file.parent.iterdir()) == [file]
    await bot.owner.taps("Stop", expecting="Stopped")
    await bot.owner.says("/remember coffee")
    model.script = echo

    assert (await bot.run("restore", file))[0] == 0

    assert "coffee" not in await bot.owner.says("/memory", expecting="tea")
    assert await bot.owner.says("bye", expecting="re:") == "re: bye"
    assert len(model.requests) == 2
    (replaced,) = file.parent.glob("before-restore-*.db")
    assert b"coffee" in replaced.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("is_ruined", [False, True])
async def test_after_a_restore_no_message_or_number_comes_again(stage, model, is_ruined):
    live, copy = stage.home / "hydra.db", stage.root / "copy.db"
    await stage.start()
    await stage.owner.says("one", expecting="re: one")
    await stage.settled()
    backup.copy(live, copy)
    await stage.owner.says("two", expecting="re: two")
    await stage.settled()
    await stage.stop()
    last_post = "SELECT seq FROM sqlite_sequence WHERE name = 'outbox'"
    before = stage.query(last_post)
    if is_ruined:
        live.write_bytes(b"ruined")
        second = int(time.time())  # Reading then begins at Slack's clock, which gives whole ones.
        assert await until(lambda: time.time() > second + 1, 5)

    backup.stage(copy, stage.home)
    await stage.start()

    await stage.owner.says("three", expecting="re: three")
    assert len(model.requests) == 3
    assert stage.query(last_post) > before


@pytest.mark.slow
async def test_a_damaged_database_is_replaced_only_by_a_sound_backup(bot):
    await bot.owner.says("/remember tea")
    await bot.stop()
    live, good, bad = bot.home / "hydra.db", bot.root / "good #1.db", bot.root / "bad.db"
    backup.copy(live, good)
    live.write_bytes(b"ruined")

    for content in (b"", b"not a database", good.read_bytes()[:20_000]):
        bad.write_bytes(content)
        with pytest.raises(StoreError, match="not a whole database"):
            backup.stage(bad, bot.home)
    backup.copy(good, bad)
    with closing(sqlite3.connect(bad)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Hydra"):
        backup.stage(bad, bot.home)
    assert not backup.staged(bot.home).exists()

    assert (await bot.run("restore", good))[0] == 0
    await bot.start()
    await bot.owner.says("/memory", expecting="tea")
    assert [each.read_bytes() for each in bot.home.glob("backups/*.db")] == [b"ruined"]


def test_a_migration_runs_only_after_a_backup(tmp_path):
    file = tmp_path / "hydra.db"
    with (engine := create_engine(f"sqlite:///{file}")).begin() as connection:
        upgrade(alembic_config(connection), "0001")
    engine.dispose()

    (tmp_path / "backups").touch()  # In the folder's way.
    with pytest.raises(StoreError, match="Cannot copy"):
        Database(file)
    assert revision(file) == "0001"

    (tmp_path / "backups").unlink()
    Database(file).close()
    assert revision(file) == REVISION
    assert revision(tmp_path / "backups" / "before-upgrade-from-0001.db") == "0001"


async def test_a_restore_lets_nobody_back_in_and_hides_no_worktree(bot):
    await bot.admit(bot.friend)
    copy, rule = bot.root / "copy.db", dict.fromkeys(("project", "kind", "subject"), "x")
    bot.parts[Database].insert(rules, rule | {"role": 3, "granted_by": "x"})
    await bot.friend.says("hi")
    backup.copy(bot.home / "hydra.db", copy)
    await bot.owner.says(f"/revoke telegram {bot.friend.id}")
    await bot.owner.says("/permissions revoke 1", "Revoked")
    bot.parts[Sessions].begin(SessionRecord("telegram:1001", "/p", "newer", "/p", 0), enter=True)
    await bot.stop()

    backup.stage(copy, bot.home)
    await bot.start()

    assert bot.parts[Access].role(f"telegram:{bot.friend.id}") is Role.STRANGER
    assert [each.title for each in bot.parts[Sessions].all()] == ["newer"]
    assert "Nothing is always" in await bot.owner.says("/permissions")


@pytest.mark.slow
async def test_a_fresh_install_takes_nothing_from_a_backup(bot):
    await bot.admit(bot.friend)
    copy, rule = bot.root / "copy.db", dict.fromkeys(("project", "kind", "subject"), "x")
    bot.parts[Database].insert(rules, rule | {"role": 3, "granted_by": "x"})
    await bot.friend.says("hi")
    await bot.stop()
    (bot.home / "hydra.db").rename(copy)
    Database(bot.home / "hydra.db").close()

    assert "revoked again" in (await bot.run("restore", copy))[1]
    assert bot.query("SELECT count(*) FROM rules") == [(1,)]

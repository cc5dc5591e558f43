import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from hydra_gateway.app.daemon import CannotRun
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.retention import prune
from hydra_gateway.base.store.schema import alembic_config
from hydra_gateway.base.store.tables import REVISION, metadata
from hydra_gateway.base.store.tables.core import inbox, outbox
from hydra_gateway.base.store.tables.memory import is_ordinary
from hydra_gateway.base.timing import DAY
from tests.rig.loopback import until


def test_the_migrations_build_exactly_the_declared_tables():
    with create_engine("sqlite://").connect() as connection:
        upgrade(alembic_config(connection), "head")
        context = MigrationContext.configure(connection, opts={"include_name": is_ordinary})
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


async def test_a_file_cut_in_half_is_reported_and_kept(bot):
    await bot.owner.says("hi")
    await bot.stop()
    file = bot.home / "hydra.db"
    half = file.read_bytes()[: file.stat().st_size // 2]
    file.write_bytes(half)

    with pytest.raises(CannotRun, match="left as it is"):
        await bot.start()
    assert file.read_bytes() == half


async def test_a_newer_database_is_refused_untouched(bot):
    await bot.stop()
    file = bot.home / "hydra.db"
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = file.read_bytes()

    with pytest.raises(CannotRun, match="newer Hydra"):
        await bot.start()
    assert file.read_bytes() == before


async def test_state_is_private_to_its_user(bot):
    assert bot.home.stat().st_mode & 0o777 == 0o700
    assert (bot.home / "hydra.db").stat().st_mode & 0o777 == 0o600


async def test_pruning_keeps_only_what_is_still_needed(bot):
    await bot.owner.says("hi")
    await bot.stranger.says("hi")
    await bot.settled()
    database = bot.parts[Database]

    prune(database, bot.timing.now() + 31 * DAY)

    assert database.all(inbox.select()) == []
    assert [bool(row["decision_id"]) for row in database.all(outbox.select())] == [True]


async def test_a_message_is_not_confirmed_until_it_is_stored(bot):
    with closing(sqlite3.connect(bot.home / "hydra.db", isolation_level=None)) as other:
        other.execute(
            "CREATE TRIGGER full BEFORE INSERT ON inbox BEGIN SELECT RAISE(FAIL, 'x'); END"
        )
        bot.owner.send("hi")
        update = bot.telegram.chats.pending[-1]
        assert await until(lambda: update.deliveries >= 3, 10)
        assert update.confirmed_at is None
        other.execute("DROP TRIGGER full")

    assert await bot.owner.gets() == "re: hi"
    assert len(bot.model.requests) == 1

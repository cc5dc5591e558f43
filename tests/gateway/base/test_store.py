import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from hydra_gateway.app.daemon import CannotRun
from hydra_gateway.base.identity import Role
from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.retention import prune
from hydra_gateway.base.store.schema import alembic_config
from hydra_gateway.base.store.tables import REVISION, metadata
from hydra_gateway.base.store.tables.core import inbox, outbox, turns
from hydra_gateway.base.store.tables.memory import is_ordinary
from hydra_gateway.base.store.tables.workflows import events, runs
from hydra_gateway.base.timing import DAY
from hydra_gateway.core.decisions import NO, Decisions, Option, Question
from tests.rig.loopback import until
from tests.support.waits import eventually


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
    await bot.stranger.says("hi")  # Its question expires.
    bot.parts[Decisions].ask(Question("test", "?", (Option(NO, "No"),)), ["telegram:1001"])
    await bot.settled()
    database = bot.parts[Database]

    await prune(database, bot.timing.now() + 31 * DAY)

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


async def test_old_decisions_and_traces_go_unless_something_waits_on_them(bot):
    database, asking, now = bot.parts[Database], bot.parts[Decisions], bot.timing.now()
    for subject, expires_at in (("open", None), ("expired", now), ("withdrawn", None)):
        question = Question("test", "?", (Option(NO, "No"),), subject, expires_at=expires_at)
        number = asking.ask(question, [])
    asking.withdraw(number, "")
    blank = {"limits": {}, "options": {}, "granted": [], "details": {}, "kind": "prompt"}
    for run_id, ended_at in ((1, now), (2, None)):
        for table in (runs, events):
            given = blank | {"ended_at": ended_at, "run_id": run_id, "text": "words"}
            needed = (c for c in table.c if c.name in given or not (c.nullable or c.primary_key))
            database.insert(table, {c.name: given.get(c.name, 0) for c in needed})

    await prune(database, now + 29 * DAY)
    assert len(bot.query("SELECT id FROM decisions")) == 3
    await prune(database, now + 91 * DAY)
    assert bot.query("SELECT subject FROM decisions") == [("open",)]
    assert bot.query("SELECT text = 'words' FROM events ORDER BY id") == [(0,), (1,)]
    await prune(database, now + 366 * DAY)
    assert bot.query("SELECT id FROM runs") == bot.query("SELECT run_id FROM events") == [(2,)]


def test_an_effect_that_fails_drops_no_other(tmp_path):
    done = []
    with closing(Database(tmp_path / "hydra.db")) as database, database.transaction():
        database.after_commit(lambda: 1 / 0)
        database.after_commit(lambda: done.append("second"))
    assert done == ["second"]


async def test_a_chat_turn_commits_at_most_four_times(bot):
    async def commits_after(words):
        await bot.owner.says(words)
        await eventually(lambda: not bot.query("SELECT 1 FROM outbox WHERE text != ''"))
        log = (bot.home / "hydra.db-wal").read_bytes()
        frames = range(32, len(log), 24 + int.from_bytes(log[8:12]))
        return sum(any(log[at + 4 : at + 8]) for at in frames)  # Set only in a commit's last frame.

    first = await commits_after("hello")
    assert 0 < await commits_after("hello again") - first <= 4


def test_a_prepared_statement_stores_and_reads_what_sqlalchemy_does(tmp_path):
    given = {"conversation": "c", "address": "c", "sender": "s", "role": Role.OWNER, "text": "'é\0"}
    given |= {"sent_at": 1, "attachments": [["a", None]], "details": {"k": True}, "route": None}
    given |= {each.name: 0 for each in turns.c if not (each.nullable or each.default)} | given
    with closing(Database(tmp_path / "hydra.db")) as database:
        del given["id"]
        database.run(turns.insert(), **given)
        database.insert(turns, given)
        usual, prepared = database.all(turns.select())
        read = database.get(turns, 2)

    assert repr(read) == repr(dict(prepared)) == repr(dict(usual) | {"id": 2})
    assert read["details"] == {"k": True} and read["begun"] is False

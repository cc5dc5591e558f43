"""A database of each released format, as that release wrote it, opens whole and goes on working."""

import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from hydra_gateway.base.store.database import Database
from hydra_gateway.base.store.tables import REVISION, metadata
from hydra_gateway.base.store.tables.memory import is_ordinary
from tests.fixtures.generate import BUILDING, CODING, COMMAND, FOLDER, ROOT
from tests.rig.model import Reply
from tests.support.coding import GIT_ENVIRONMENT, bash, edit, git, steps
from tests.support.workflows import answer, cast, give_quick_agent, times_asked

FORMATS = sorted(file.stem.removeprefix("format-") for file in FOLDER.glob("format-*.sql"))
WRITE_IT = "Run: python -m tests.fixtures.generate"


def restore(revision, file, root=ROOT):
    script = (FOLDER / f"format-{revision}.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script.replace(ROOT, str(root)))
    return file


def contents(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.row_factory = sqlite3.Row
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {
            name: list(map(dict, connection.execute(f'SELECT * FROM "{name}"')))
            for (name,) in tables.fetchall()
            if is_ordinary(name, "table", None)
        }


def test_the_current_format_has_a_fixture_with_every_table_filled(tmp_path):
    assert FORMATS[-1] == REVISION, WRITE_IT
    rows = contents(restore(REVISION, tmp_path / "hydra.db"))
    assert [name for name in metadata.tables if not rows.get(name)] == [], WRITE_IT


@pytest.mark.parametrize("revision", FORMATS)
def test_every_row_and_value_comes_through_the_migrations(tmp_path, revision):
    before = contents(file := restore(revision, tmp_path / "hydra.db"))
    assert before.pop("alembic_version") == [{"version_num": revision}]
    assert [table for table, rows in before.items() if not rows] == []

    Database(file).close()

    after = contents(file)
    assert after["alembic_version"] == [{"version_num": REVISION}]
    for table, rows in before.items():
        assert [{column: row[column] for column in rows[0]} for row in after[table]] == rows, table
    with (engine := create_engine(f"sqlite:///{file}")).connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": is_ordinary})
        assert compare_metadata(context, metadata) == [], WRITE_IT
    engine.dispose()


async def upgraded(hydra, revision):
    """The database among what it had around it, and a minute later."""
    shop, chats = hydra.root / "shop", hydra.platform.chats
    git(hydra.root, "init", "--quiet", "--initial-branch=main", shop)
    commits = (FOLDER / f"format-{revision}.commits").read_bytes()
    subprocess.run(["git", "fast-import"], input=commits, cwd=shop, env=GIT_ENVIRONMENT, check=True)
    git(shop, "reset", "--quiet", "--hard")
    hydra.home.mkdir()
    rows = contents(restore(revision, hydra.home / "hydra.db", hydra.root))
    for session in rows["sessions"]:
        folder = Path(session["directory"])
        git(shop, "worktree", "add", folder, session["branch"])
        (state := folder.parent / ".state" / folder.name).mkdir(parents=True)
        (state / "created").write_text(git(folder, "rev-parse", "--absolute-git-dir"))
    for _ in range(500):  # Telegram never uses an id again.
        chats.say(1, "long ago")
    chats.pending.clear()
    hydra.skew = max(row["received_at"] for row in rows["inbox"]) + 60 - time.time()
    hydra.env |= {"HYDRA_WORKDIR": str(shop), "HYDRA_TIMEZONE": "UTC"}
    give_quick_agent(hydra)
    await hydra.start()
    return rows


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["telegram"], indirect=True)
@pytest.mark.parametrize("revision", FORMATS)
async def test_hydra_goes_on_where_that_release_left_off(stage, model, revision):
    rows, owner = await upgraded(stage, revision), stage.owner

    await owner.says("/fast and my dog?", "re: and my dog?")
    assert "Biscuit, 小狗 🐕" in model.requests[-1].text
    assert "I drink tea — no café" in model.requests[-1].text
    for words, found in (("biscuits", "my dog is"), ("狗", "my dog is"), ("cafe", "I drink tea")):
        await owner.says(f"/search {words}", found)
    await owner.says("/timezone", "Europe/Berlin")
    await owner.says("/tasks", "water the plants")
    await owner.says("/task 1 run", "re: water the plants")
    await stage.friend.says("/status", "Your role: member")
    await owner.says(f"/approve telegram {rows['pairings'][-1]['code']} guest", "is now a guest")
    await owner.says("/permissions", "true")

    worktree = Path(rows["sessions"][0]["directory"])
    model.script = steps(bash("true"), bash(COMMAND), "Counted.")
    await owner.says("/inbox", "Waiting for you")
    await owner.taps("Allow once")
    await owner.at(CODING).sees("Done. 1 file")
    assert (worktree / "count").read_text() == "ran\n"
    for _ in range(2):  # The second goes back to a checkpoint that the release took.
        await owner.at(CODING).says("/undo", "Rolled back 1 file")
    assert (worktree / "app.py").read_text() == "price = 1\n"

    if "runs" in rows:
        await owner.says("/notes coupon", "Coupons expire at midnight")
        await owner.says("/campaigns spring", "Aim at bakers")
        work = [edit("app.py", "1", "2"), answer(summary="Raised it")]
        verdict = answer(outcome="Pass", summary="It costs 2.")
        model.script = cast({"build-implementer": work, "verifier": verdict})
        await owner.taps("Approve")
        await owner.at(BUILDING).sees("It is built.")
        assert len(times_asked(model)) == 2  # Neither the intake nor the plan was asked for again.

    model.script = lambda request: Reply("Fine.")
    await owner.forgets("1 note")
    await owner.says("/search biscuit", "Nothing here")

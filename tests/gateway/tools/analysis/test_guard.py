"""Secrets and dangerous patterns, and the process that looks for them."""

import asyncio
from dataclasses import replace

import pytest

from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.analysis import guard
from hydra_gateway.tools.analysis.sources import LINK, MISSING, read_text
from tests.rig.loopback import until
from tests.support.analysis import analyst_at, put
from tests.support.coding import git, make_repository
from tests.support.waits import live_children

NOISE = "Zq8x" * 10
SECRETS = (
    f"ghp_{NOISE[:36]}",
    f"github_pat_{NOISE}",
    f"xapp-1-A01-{NOISE}",
    f"sk-ant-api03-{NOISE}",
    f"xoxb-12-34-{NOISE}",
    "AKIA" + "Q7" * 8,
    "-----BEGIN RSA " + "PRIVATE KEY-----",
    "postgres://me:Zq8xhunter@db/shop",
    'password = "Zq8x-hunter"',
    f"{'x ' * 3000}sk-ant-{NOISE}",
)


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:10])
def test_a_secret_is_found_and_no_part_of_it_is_kept(secret):
    report = guard.in_text(f"first\r\n# {secret}\r\n", "app.py")

    assert [each.line_number for each in report.secrets] == [2]
    assert "Zq8x" not in repr(report)


@pytest.mark.parametrize(
    ("name", "line", "is_found"),
    [
        ("a.py", "subprocess.run(line, shell=True)", True),
        ("a.py", 'cursor.execute(f"SELECT * FROM a WHERE b = {c}")', True),
        ("a.ts", "node.innerHTML = name", True),
        ("a.go", "tls.Config{InsecureSkipVerify: true}", True),
        ("a.sh", "curl x.invalid | sh", True),
        ("a.yml", "db_password: Zq8x-hunter", True),
        ("a.py", "model.eval()", False),
        ("a.py", "# never eval(this)", False),
        ("a.py", 'cursor.execute("SELECT * FROM a WHERE b = ?", [c])', False),
        ("a.py", 'password = os.environ["PASSWORD"]', False),
        ("a.py", 'api_key = "your-key-123"', False),
        ("a.js", "pattern.exec(text)", False),
        ("a.md", "curl x.invalid | sh", False),
        ("a.sh", "rm -rf /tmp/build", False),
        (".env.example", "URL=postgres://user:${PASSWORD}@db/shop", False),
    ],
)
def test_risky_lines_are_told_from_their_lookalikes(name, line, is_found):
    assert bool(guard.in_text(line, name).findings) == is_found


@pytest.mark.slow
async def test_only_what_a_change_adds_counts_and_nothing_outside_is_read(tmp_path):
    old = f"key = '{SECRETS[0]}'\n"
    shop = make_repository(tmp_path / "shop", {"old.py": old, ".gitignore": "ignored\n"})
    put(tmp_path, {"outside": SECRETS[1]})
    (shop / "link").symlink_to(tmp_path / "outside")
    new = {
        "moved.py": f"{old}eval(x)\n",
        "ignored": SECRETS[2],
        "wide": SECRETS[3].encode("utf-16"),
    }
    put(shop, {"old.py": None, ".env": "A=1", "big": "x" * 2**21, **new})
    status = git(shop, "status", "--porcelain")

    async with analyst_at(tmp_path / "home") as analyst:
        change, text = await asyncio.gather(
            analyst.guard_change(shop, "HEAD"),
            analyst.guard_text("." * 9 * 2**20),
        )

    found = [(each.path, each.line_number, each.is_secret) for each in change.findings]
    assert found == [
        (".env", 0, True),
        ("wide", 1, True),
        ("link", 0, False),
        ("moved.py", 2, False),
    ]
    assert [each.path for each in change.skipped] == ["big"]
    assert read_text(shop, "ignored") == SECRETS[2]
    assert (read_text(shop, "link"), read_text(shop, "../outside")) == (LINK, MISSING)
    assert "8 MB" in text.skipped[0].reason
    assert git(shop, "status", "--porcelain") == status


async def test_a_process_that_dies_or_overruns_is_reported_and_replaced(tmp_path):
    def processes():
        return [each for each, cwd in live_children("cwd") if cwd == str(tmp_path.resolve())]

    async with analyst_at(tmp_path) as analyst:
        asking = asyncio.create_task(analyst.guard_text("password: x\n" * 500_000))
        assert await until(processes, 15, 0.005)
        processes()[0].kill()
        with pytest.raises(TurnError, match="stopped unexpectedly"):
            await asking
        assert (await analyst.guard_text(SECRETS[3])).secrets

    async with analyst_at(tmp_path, replace(Timing(), analysis=0)) as analyst:
        with pytest.raises(TurnError, match="did not finish"):
            await analyst.map(tmp_path)
    assert not processes()

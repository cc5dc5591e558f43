"""What is too long, too deep or too large, sent to a daemon whose memory and time are capped."""

import struct
import sys
import zlib

import pytest

from tests.rig.model import Reply
from tests.rig.process import Launch, Process
from tests.support.bot import EXECUTABLE
from tests.support.coding import require
from tests.support.missions import write_squad
from tests.support.pictures import show

CAPS = (f"--data={700 * 2**20}", "--cpu=25")  # It needs a small part of either.
REFUSED = {
    "x" * 200_001: "200,000 characters",
    "/schedule " + "0," * 4000 + "0 9 * * * x": "8,000 characters",
    "/schedule 0-" + "9" * 7000 + " * * * * x": "not a valid cron line",
    "/schedule * * 31 2 * x": "never occurs",
    "/schedule in 999999999 weeks x": "20 years",
    "/remember " + "x" * 2001: "2,000",
    "/search " + "a (" * 1000: "12",
    "/notes rule " + "x" * 1001: "1,000 characters",
    "/campaigns spring note " + "x" * 1001: "1,000 characters",
    "/unschedule " + "9" * 3000: "Use it like this",
    "/budget " + "9" * 3000: "budget",
    "/timezone " + "a/" * 1500: "no zone",
}
AWKWARD = (
    "> " * 5000,
    "- " * 5000,
    "[" * 3000,
    "*a " * 3000,
    "**a*" * 4000,
    "".join(f"{'  ' * depth}- a\n" for depth in range(100)),
    "|a" * 1000 + "|\n" + "|-" * 1000 + "|\n" + "|x\n" * 2000,
    f"|{'a' * 10_000}|b|\n|-|-|\n" + "|x|y|\n" * 2000,
)


def png(width, height):
    """All black, at one bit a pixel, so that it is small until it is decoded."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    rows = chunk(b"IDAT", zlib.compress(bytes((1 + width // 8) * height), 1))
    return b"\x89PNG\r\n\x1a\n" + header + rows + chunk(b"IEND", b"")


@pytest.mark.slow
async def test_each_is_refused_or_shown_and_the_daemon_lives(unstarted, repository, model):
    bot, owner = unstarted, unstarted.owner
    launch = Launch([require("prlimit"), *CAPS, EXECUTABLE, "run"], bot.env)
    bot.process = Process(launch, "/", bot.root / "output")
    model.script = lambda request: Reply("Seen.")

    for text, reason in REFUSED.items():
        await owner.says(text, expecting=reason)
    await show(owner, png(12_000, 12_000), expecting="64 megapixels")
    owner.mark_read()
    owner.platform.chats.send_document(1001, "big.log", b"x" * 21 * 2**20, "text/plain")
    await owner.gets("20 MB")
    write_squad(bot, "deep.md", "---\na: " + "[" * 50_000 + "\n---\nx")
    write_squad(bot, "huge.md", "x" * 200_001)
    await owner.says("/squads", expecting="200 KB")
    await owner.sees("not YAML")
    assert model.requests == []
    assert not bot.query(
        "SELECT 1 FROM tasks UNION SELECT 1 FROM notes UNION SELECT 1 FROM budgets"
    )

    await show(owner, png(9248, 6936), expecting="Seen.")  # From a 64-megapixel phone.
    await owner.says("/fast " + "word " * 39_000, expecting="Seen.")
    assert bot.process.alive
    assert "Traceback" not in bot.log


@pytest.mark.slow
async def test_markdown_of_any_depth_or_density_is_laid_out_and_hardly_grows(unstarted):
    program = """if True:
        import sys
        from hydra_channels.markdown import render
        from hydra_channels.protocol import Limits
        from hydra_channels.splitter import split
        for source in sys.stdin.read().split("\\0"):
            shown = "".join(part.text for part in split(render(source + "END"), Limits(4096)))
            assert "END" in shown[-20:] and len(shown) < 3 * len(source), source[:20]
    """
    capped = (f"--data={200 * 2**20}", "--cpu=8", sys.executable, "-c", program)
    typed = "\0".join(AWKWARD)
    assert await unstarted.run(*capped, typed=typed, executable=require("prlimit")) == (0, "")

"""Attachments, fetched through the real Telegram adapter."""

import time
from dataclasses import replace

import pytest

from hydra_channels.protocol import Attachment
from hydra_gateway.base.errors import TurnError
from hydra_gateway.base.timing import DAY, HOUR
from hydra_gateway.tools.files.folder import Bounds
from tests.support.receiver import Receiver

MB = 2**20
PNG, JPEG = b"\x89PNG\r\n\x1a\n\0", b"\xff\xd8\xff\xe0\0"


@pytest.fixture
async def hydra(tmp_path, telegram):
    async with Receiver(tmp_path, telegram) as receiver:
        yield receiver


@pytest.mark.parametrize(
    ("name", "claimed", "data", "media_type", "is_image", "text"),
    [
        ("a.png", "image/png", PNG, "image/png", True, None),
        ("a.png", "image/png", JPEG, "image/jpeg", True, None),
        ("a", "", b"GIF89a", "image/gif", True, None),
        ("a.webp", "image/webp", b"RIFF\n\0\0\0WEBP", "image/webp", True, None),
        ("a.heic", "image/heic", b"\0\0\0 ftypheic", "image/heic", False, None),
        ("a.svg", "image/svg+xml", b"<svg/>", "text/plain", False, "<svg/>"),
        ("a.csv", "text/csv; charset=utf-8", "\ufeffé,1".encode(), "text/csv", False, "é,1"),
        ("app.ts", "video/mp2t", b"let a", "text/plain", False, "let a"),
        ("go.mod", "audio/x-mod", b"module a", "text/plain", False, "module a"),
        ("empty.txt", "text/plain", b"", "text/plain", False, ""),
        ("old.txt", "text/plain", "café".encode("latin-1"), "text/plain", False, "café"),
        ("a.pdf", "application/pdf", b"%PDF-1.4", "application/pdf", False, None),
    ],
)
async def test_a_file_is_known_by_its_content(
    hydra, name, claimed, data, media_type, is_image, text
):
    received = await hydra.files.receive(hydra.turn(hydra.upload(name, claimed, data)))

    (file,) = received.files
    assert (file.name, file.media_type) == (name, media_type)
    assert (file.is_image, file.text, received.heard) == (is_image, text, "")
    assert (file.original or file.path).read_bytes() == data


async def test_every_name_stays_in_the_turns_folder(hydra, tmp_path):
    names = ["../../notes.txt", "notes.txt", "NOTES.TXT", str(tmp_path / "abs"), "..\\..\\a", ""]
    names += ["..", "a\0\n$(b)\ud83d.txt", "長" * 300 + ".txt", "." + "x" * 300, "रिपोर्ट.txt"]
    turn = hydra.turn(*(hydra.upload(n, "text/plain", b"%d" % i) for i, n in enumerate(names)))

    files = (await hydra.files.receive(turn)).files

    assert [file.path.read_text() for file in files] == [str(i) for i in range(len(names))]
    assert {p.parent for p in tmp_path.rglob("*") if p.is_file()} == {hydra.folder / str(turn.id)}
    assert (files[0].name, files[5].name, files[10].name) == ("notes.txt", "file", "रिपोर्ट.txt")
    assert files[8].path.suffix == ".txt"


async def test_hydras_own_secrets_are_taken_out_of_text(hydra, telegram):
    upload = hydra.upload(".env", "text/plain", f"TOKEN={telegram.token}".encode())

    (file,) = (await hydra.files.receive(hydra.turn(upload))).files

    assert file.text == "TOKEN=[secret]"


@pytest.mark.parametrize(
    ("attachments", "words"),
    [
        ([Attachment("f", "film.mp4", "video/mp4", 25 * MB)], "over the limit of 20 MB"),
        ([Attachment("f", "clip.mp4", "video/mp4", MB)], "cannot watch video"),
        ([Attachment("", "sticker", "")], "cannot read `sticker`"),
        ([Attachment("f", "voice.ogg", "audio/ogg")], "Voice is not available.*send text"),
        ([Attachment(f"f{n}", "a", "text/plain") for n in range(20)], "limit of 20 files"),
        ([Attachment(f"f{n}", "a", "text/plain", 19 * MB) for n in range(6)], "limit of 100 MB"),
    ],
)
async def test_a_refusal_is_one_line_and_downloads_nothing(hydra, telegram, attachments, words):
    turn = hydra.turn(hydra.upload("fine.txt", "text/plain", b"fine"), *attachments)

    with pytest.raises(TurnError, match=words) as refusal:
        await hydra.files.receive(turn)

    assert "\n" not in str(refusal.value)
    assert telegram.calls == []


async def test_sizes_that_were_not_announced_count_too(hydra):
    hydra.bounds = Bounds(turn_bytes=MB)
    halves = [replace(hydra.upload("a", "", bytes(MB // 2 + 1)), size=0) for _ in range(2)]
    huge = replace(hydra.upload("a", "", bytes(21 * MB)), size=0)

    with pytest.raises(TurnError, match="limit of 1 MB"):
        await hydra.files.receive(hydra.turn(*halves))
    with pytest.raises(TurnError, match="over 20 MB"):
        await hydra.files.receive(hydra.turn(huge))

    assert sum(path.stat().st_size for path in hydra.folder.glob("*/*")) <= MB


async def test_a_download_is_tried_a_few_times(hydra, telegram):
    upload = hydra.upload("a.txt", "text/plain", b"a")
    telegram.fail_next(7, method="getFile")

    with pytest.raises(TurnError, match="could not be downloaded"):
        await hydra.files.receive(hydra.turn(upload))

    assert (await hydra.files.receive(hydra.turn(upload))).files[0].text == "a"


async def test_nothing_is_fetched_twice_even_after_a_restart(hydra, telegram):
    upload = hydra.upload("a.png", "image/png", PNG)
    turn = hydra.turn(upload, upload)
    first = await hydra.files.receive(turn)

    await hydra.restart()

    assert await hydra.files.receive(turn) == first
    assert len(first.files) == len(telegram.calls_to("download")) == 1


async def test_files_expire_a_week_after_their_last_use(hydra):
    old, used_again = (hydra.turn(hydra.upload("a", "", b"a")) for _ in range(2))
    hydra.files.expire()
    for turn, days in ((old, 0), (used_again, 0), (used_again, 2)):
        hydra.now = time.time() + days * DAY
        await hydra.files.receive(turn)

    hydra.now += 6 * DAY
    hydra.files.expire()

    assert hydra.kept() == [used_again.id]


@pytest.mark.slow
async def test_a_full_folder_drops_the_oldest_but_never_what_may_be_in_use(hydra):
    hydra.bounds = Bounds(disk_bytes=250)
    first, second, third = (hydra.turn(hydra.upload("a", "", bytes(100))) for _ in range(3))
    for turn in (first, second):
        await hydra.files.receive(turn)
        hydra.now += 1

    with pytest.raises(TurnError, match="full"):
        await hydra.files.receive(third)
    hydra.now += 2 * HOUR
    await hydra.files.receive(third)

    assert hydra.kept() == [second.id, third.id]


async def test_a_folder_that_cannot_be_written_is_reported(hydra):
    hydra.folder.write_text("in the way")

    with pytest.raises(TurnError, match="could not be saved"):
        await hydra.files.receive(hydra.turn(hydra.upload("a", "", b"a")))

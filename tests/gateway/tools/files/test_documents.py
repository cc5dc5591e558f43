"""Documents, and text in other encodings than UTF-8, as text."""

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.coding import last_prompt, steps
from tests.support.platform import Upload
from tests.support.receiver import Receiver

# Written by python-docx, openpyxl and ReportLab.
DOCUMENTS = Path(__file__).parents[3] / "fixtures" / "documents"


def document(name):
    return Upload(name, "application/octet-stream", (DOCUMENTS / name).read_bytes())


@pytest.fixture
async def read(tmp_path, telegram):
    async with Receiver(tmp_path, telegram) as hydra:

        async def read(data):
            (file,) = (await hydra.files.receive(hydra.turn(hydra.upload("a", "", data)))).files
            return file

        yield read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name;city\r\nMüller;Köln\r\nJosé;€12\r\n", "cp1252"),
        ("item,price,kept at\nTea,£3,20°C\n", "cp1252"),
        ("cost\n12 €\n", "cp1252"),
        ("name\nPeña\n", "cp1252"),
        ("imię;miasto\nŁukasz;Łódź\nMałgorzata;Gdańsk\n", "cp1250"),
        ("name;city\r\nMüller;Köln\r\n", "utf-16"),
        ("name;city\r\nMüller;Köln\r\n", "utf-16-le"),
        ("name;city\r\nMüller;Köln\r\n", "utf-32"),
        ("имя;город\nИванов;Москва\n", "cp1251"),
        (
            "Чи погоджуєтеся ви з цими умовами?\nНі\nТак, погоджуюся\n",  # Line 2 is valid UTF-8.
            "cp1251",
        ),
        ("名前,都市\n田中,東京\n", "cp932"),
    ],
)
async def test_text_is_decoded_for_the_model_and_for_the_agent(read, text, encoding):
    file = await read(text.encode(encoding))

    assert file.text == file.path.read_bytes().decode() == text
    assert file.original.read_bytes() == text.encode(encoding)


@pytest.mark.parametrize("times", [1, 20])
async def test_western_lines_that_were_added_to_utf8_are_read_too(read, times):
    first, added = "Müller;Köln;東京\n" * times, "José;€12\r\n"

    assert (await read(first.encode() + added.encode("cp1252"))).text == first + added


async def test_a_log_cut_within_a_character_is_still_utf8(read):
    assert (await read("größer, schöner, süßer: ü".encode()[:-1])).text.startswith(
        "größer, schöner"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
async def test_a_log_with_stray_nul_bytes_is_text(read, encoding):
    log = "\0" * 4096 + "09:00 started by Müller\n09:01 got\0reply\n09:02 stopped\n"
    file = await read(log.encode(encoding))

    assert file.text == " 09:00 started by Müller\n09:01 got reply\n09:02 stopped\n"
    assert file.original.read_bytes() == log.encode(encoding)


async def test_a_tar_of_text_files_is_no_text(read):
    content = b"a line of a log\n" * 999
    entry = tarfile.TarInfo("a.log")
    entry.size = len(content)
    assert (await read(entry.tobuf() + content + bytes(1024))).text is None


async def test_an_archive_is_no_text(read):
    file = await read(gzip.compress(bytes(range(256)) * 9, mtime=0))

    assert (file.text, file.problem) == (None, "")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("letter.docx", "Müller owes 42 EUR"),
        ("sheet.xlsx", "| Müller | 42 |"),
        ("invoice.pdf", "Müller owes 42 EUR\n\n[Page 2 is blank, or only a picture]"),
    ],
)
async def test_a_question_about_a_document_goes_to_chat_with_its_text(bot, model, name, words):
    model.script = steps("42 EUR.")

    await bot.owner.says(f"what is the total in {name}?", "42 EUR.", uploads=[document(name)])

    assert words in last_prompt(model)
    assert bot.query("SELECT * FROM sessions") == []


@pytest.mark.parametrize(("name", "why"), [("scan.pdf", "as pictures"), ("locked.pdf", "password")])
async def test_a_document_with_no_readable_text_is_named(bot, model, name, why):
    assert why in await bot.owner.says("summarise this", name, uploads=[document(name)])
    assert model.requests == []


async def test_the_name_of_an_attached_file_does_not_call_the_agent(bot):
    source = Upload("config.py", "text/x-python", b"a = 1")

    await bot.owner.says("what does config.py do?", "re: ", uploads=[source])


async def test_an_order_that_comes_with_a_document_still_goes_to_the_agent(bot):
    log = Upload("ci.log", "text/plain", b"KeyError")

    await bot.owner.says("fix the failing tests", "OpenCode is not installed", uploads=[log])


FILLED_FORM = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Annots[4 0 R
  <</Subtype/Text/Rect[0 0 9 9]/Contents(Too high)>>
  <</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI(https://example.com/terms)>>>>]>> endobj
4 0 obj <</Subtype/Widget/FT/Tx/Rect[0 0 9 9]/T(Name)/V(M\xfcller)>> endobj
trailer <</Root 1 0 R>>
"""


async def test_what_is_filled_in_or_noted_on_a_pdf_is_read(read):
    assert (await read(FILLED_FORM)).text.splitlines()[1:] == [
        "[Name: Müller]",
        "[A comment: Too high]",
        "[A link: https://example.com/terms]",
    ]


async def test_the_comments_in_a_word_document_are_read(read):
    data = io.BytesIO(document("letter.docx").data)
    comment = '<w:comment w:author="Legal"><w:p><w:r><w:t>Too high</w:t></w:r></w:p></w:comment>'
    with zipfile.ZipFile(data, "a") as parts:
        parts.writestr("word/comments.xml", f'<w:comments xmlns:w="w">{comment}</w:comments>')

    assert (await read(data.getvalue())).text.endswith("[A comment by Legal: Too high]")


async def test_a_locked_workbook_is_named_as_locked(read):
    stored = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le")
    assert "password" in (await read(stored + bytes(600))).problem

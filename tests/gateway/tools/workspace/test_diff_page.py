"""The HTML page of a diff, made from what real git prints."""

from html.parser import HTMLParser

import pytest

from hydra_gateway.tools.workspace import diffs
from hydra_gateway.tools.workspace.diff_page import diff_page
from hydra_gateway.tools.workspace.git import Git
from tests.support.coding import GIT_ENVIRONMENT, commit, make_repository


class Page(HTMLParser):
    """Its tags and attributes, and the text of each line and of each file's heading."""

    def __init__(self, html):
        super().__init__()
        self.html, self.names, self.texts, self._in = html, set(), {"div": [], "summary": []}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}
        if tag in self.texts:
            self.texts[tag].append("")
            self._in = tag

    def handle_endtag(self, tag):
        self._in = None if tag == self._in else self._in

    def handle_data(self, text):
        if self._in:
            self.texts[self._in][-1] += text


@pytest.fixture
def page_of(tmp_path):
    def make(before, after, *gone, mask=b"\0"):
        folder = make_repository(tmp_path / "shop", before)
        for name in gone:
            (folder / name).unlink()
        commit(folder, after)
        git = Git(folder, GIT_ENVIRONMENT)
        patch = diffs.patch(git, "HEAD~", "HEAD").data.replace(mask, b"[secret]")
        html = diff_page("<img src=x>", ["<a href=x>"], patch, lambda blob, _: git("show", blob))
        return Page(html.decode())

    return make


def test_code_and_names_stay_text(page_of):
    lines = ["</div><script>alert(1)</script>", '<img src="x" onerror=y> &amp; {0}', "++ b/x"]
    name = '<img src=x> "b".html'

    page = page_of({"a": ""}, {name: "\n".join(lines) + "\n"})

    assert page.texts == {"div": lines, "summary": [f"{name} · new+3 −0"]}
    assert page.names.isdisjoint({"script", "img", "a", "link", "src", "href", "onerror"})
    assert "url(" not in page.html and "@import" not in page.html


def test_a_hunk_inside_a_string_is_coloured_as_one_and_its_changed_word_marked(page_of):
    text = '"""\n' + "prose\n" * 9 + 'for {} in prose\n"""\nimport os\n'

    page = page_of({"a.py": text.format("this")}, {"a.py": text.format("that")})

    assert '<i class="s">for </i><mark><i class="s">that</i></mark>' in page.html
    assert '<i class="k">import</i>' in page.html
    assert 'class="old" data-n="11"' in page.html


def test_a_masked_secret_does_not_come_back_with_the_colours(page_of):
    text = "x = 0\n" * 9 + "key = 'hunter2hunter2'\nprice = {}\n"

    page = page_of({"a.py": text.format(1)}, {"a.py": text.format(2)}, mask=b"hunter2hunter2")

    assert "hunter2" not in page.html and "key = '[secret]'" in page.texts["div"]


def test_what_cannot_be_seen_is_spelled_out(page_of):
    before = {"crlf": "a\r\n", "end": "a\n", "gone": "b\n", "old name": "same\n" * 5}
    after = {"crlf": "a\n", "end": "a", "flip": "x\u202ey\n", "new name": "same\n" * 5, "z": "\0"}

    page = page_of(before, after, "gone", "old name", mask=b"nothing")

    assert page.texts["div"] == ["aCR", "a", "a", "a (no newline)", "xU+202Ey", "b"]
    assert page.texts["summary"][-3:] == [
        "gone · deleted+0 −1",
        "new name · was old name",
        "z · new · binary",
    ]


@pytest.mark.slow
def test_a_huge_file_is_folded_and_cut_and_crowds_out_no_other(page_of):
    page = page_of({"z": "1\n"}, {"data": "row\n" * 31_000, "z": "2" * 2500 + "\n"})

    assert len(page.texts["div"]) == 30_000
    assert page.texts["div"][-1] == "2" * 2000 + "and 500 more characters"
    assert "1,002 more lines are in the patch file" in page.html
    assert page.html.count("<details open>") == 1

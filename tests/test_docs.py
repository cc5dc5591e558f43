"""Every link, anchor and path in the manual leads somewhere, as does every mention of a page."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
GATEWAY = ROOT / "gateway/hydra_gateway"
SOURCES = ("*/hydra_*/**/*.py", "tests/**/*.py", "scripts/*", "launchd/*", ".ci/*", ".env.example")
# Pages of the repositories that tests make.
MADE_UP = {"docs/a.md", "docs/style.md", "docs/CONTRIBUTING.md"}


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page):
    return [child for token in parse(page) for child in token.children or ()]


def links(page):
    targets = [each.attrGet("href") or each.attrGet("src") for each in inline(page)]
    targets += re.findall(r'<img src="([^"]+)"', page.read_text())
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them."""
    tokens = parse(page)
    headings = (tokens[i + 1] for i, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", each.content.lower()).replace(" ", "-") for each in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []

    ours = {each.name for each in GATEWAY.iterdir()} | {"tests", "scripts", "channels", ".ci"}
    code = (each.content.split()[0] for each in inline(page) if each.type == "code_inline")
    paths = [word for word in code if "/" in word and word.split("/")[0] in ours]
    missing = [
        path
        for path in paths
        if "<" not in path and not (ROOT / path).exists() and not (GATEWAY / path).exists()
    ]
    assert missing == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / link).resolve() for link in links(index)}
    assert {page.resolve() for page in ROOT.glob("docs/**/*.md")} - listed == {index.resolve()}


def test_pages_that_the_code_names_exist():
    files = [file for pattern in SOURCES for file in ROOT.glob(pattern) if file.is_file()]
    named = {
        (str(file.relative_to(ROOT)), page)
        for file in files
        for page in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())
        if page not in MADE_UP
    }
    assert named
    assert [each for each in named if not resolves(ROOT / "README.md", each[1])] == []

"""Role files as people save them, and budgets as they type them."""

from pathlib import Path

import pytest

from hydra_gateway import workflows
from hydra_gateway.base.errors import TurnError
from hydra_gateway.workflows.engine.roles import load_role
from hydra_gateway.workflows.limits import Limits

CLEAN = "---\ntier: fast\n---\nBe brief: café.\nVery.\n"


def saved(home, data):
    (home / "roles").mkdir()
    (home / "roles" / "verifier.md").write_bytes(data)
    return load_role("verifier", home)


def test_every_shipped_role_loads(tmp_path):
    names = [file.stem for file in (Path(workflows.__file__).parent / "roles").glob("*.md")]
    assert len({load_role(name, tmp_path).prompt for name in names}) == len(names) > 15


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("---", "--- ").rstrip(),
        CLEAN.replace("tier: fast", "Tier:\xa0“Fast”  # cheap"),
        CLEAN.replace(": fast", ":\tfast"),
    ],
)
def test_an_override_gives_the_same_however_it_was_saved(tmp_path, text):
    role = saved(tmp_path, text.encode())
    assert (role.tier, role.prompt, role.verifies) == ("fast", "Be brief: café.\nVery.", True)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        (b"---\ntier: fast\nBe brief", "three hyphens"),
        (b"---\ntier:fast\n---\nx", "space after the colon"),
        (b"---\ntier: cheap\n---\nx", "'fast', 'standard'"),
        (b"---\nteir: fast\n---\nx", "teir"),
        (b"---\ntier: fast\naccess: [read\n---\nx", "near line"),
        (b"---\na: &a [1]\nb: [*a, *a]\n---\nx", "references"),
        (b"---\na: " + b"[" * 5000 + b"\n---\nx", "not YAML"),
        (b"x" * 200_001, "200 KB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_one_names_its_file_and_the_cause(tmp_path, data, cause):
    with pytest.raises(TurnError, match=r"verifier\.md") as refusal:
        saved(tmp_path, data)
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("words", "limits"),
    [("5", (9, 9, 5)), ("$1.50", (9, 9, 1.5)), ("40 Calls, 90 minutes and 2 dollars", (40, 90, 2))],
)
def test_a_budget_as_typed(words, limits):
    assert Limits(9, 9, 9).changed(words) == limits

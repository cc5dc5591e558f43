import random
import shutil

import psutil
import pytest

from hydra_gateway.tools.analysis.sources import LARGEST, MISSING, TOO_LARGE, Repository
from hydra_gateway.tools.workspace import trees
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.object_reader import ObjectReader
from tests.support.coding import GIT_ENVIRONMENT, commit, git, make_repository

NAMES = ("a", "a.py", "a b", "b", "é\n", "\udc80", "字")
MODES = ("100644", "100755", "120000", trees.SUBMODULE)


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_moving_on_from_one_tree_to_another_gives_what_git_lists(tmp_path, hashes):
    git(tmp_path, "init", "--quiet", f"--object-format={hashes}")
    chance, own = random.Random(1), Git(tmp_path, GIT_ENVIRONMENT)
    blobs = [own("hash-object", "-w", "--stdin", stdin=text) for text in "xy"]
    repository = Repository(tmp_path, GIT_ENVIRONMENT)
    files = repository.at(old := own("mktree"))

    for _ in range(40):
        paths = ("/".join(chance.choices(NAMES, k=chance.randint(1, 3))) for _ in range(4))
        entries = {path: trees.Entry(chance.choice(MODES), chance.choice(blobs)) for path in paths}
        new = trees.with_entries(own, old, entries)
        files, listed, old = files.moved_on(old, new), repository.at(new), new

        assert [*files.blobs.items()] == [*listed.blobs.items()]
        assert files.links == listed.links


def test_reading_goes_on_after_a_file_that_is_too_large_or_missing(tmp_path):
    texts = {"large": "x" * (LARGEST + 1), "lost": "lost\n", "small": "a\n\nb"}
    folder = make_repository(tmp_path / "shop", texts)
    files = Repository(folder, GIT_ENVIRONMENT).at("HEAD")
    files.blobs["lost"] = "1" * 40

    assert dict(files.texts(texts)) == {"large": TOO_LARGE, "lost": MISSING, "small": "a\n\nb"}


def test_a_reader_outlives_its_repository_and_its_process_but_leaves_none(tmp_path):
    def processes():
        return set(psutil.Process().children()) - before

    before, folder = (
        set(psutil.Process().children()),
        make_repository(tmp_path / "shop", {"a": "1"}),
    )
    reader = ObjectReader(Git(folder, GIT_ENVIRONMENT))
    assert reader.read("HEAD:a", 10)[1] == b"1"

    shutil.rmtree(folder)
    commit(make_repository(folder, {"a": "1"}), {"b": "2"})
    assert reader.read("HEAD:b", 10)[1] == b"2"

    (process,) = processes()
    process.kill()
    assert reader.read("HEAD:b", 10)[1] == b"2"

    del reader
    assert not processes()

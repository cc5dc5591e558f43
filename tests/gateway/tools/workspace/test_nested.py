"""Submodules, nested repositories and Git LFS, with real git."""

import os
import shutil

import pytest

from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.sandbox.private_git import object_folders
from hydra_gateway.tools.workspace import cleanup, diffs, merges
from hydra_gateway.tools.workspace.commits import Committer
from hydra_gateway.tools.workspace.submodule_commits import commit_edits, unpublished
from hydra_gateway.tools.workspace.worktree import Snapshot
from tests.support.coding import add_submodule, commit, git, make_repository, require, worktree_of

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
def shop(tmp_path):
    return make_repository(tmp_path / "shop", {"app.py": "1\n"})


@pytest.fixture
def library(tmp_path, shop):
    """The submodule `lib`, which has one of its own."""
    library = make_repository(tmp_path / "library", {"a.c": "a\n", ".gitignore": "*.key\n"})
    add_submodule(library, make_repository(tmp_path / "inner", {"i.c": "i\n"}), "inner")
    add_submodule(shop, library, "lib")
    return library


def changed(worktree, before):
    return [
        e.path for e in diffs.changes(worktree.checkout(), before.tree, worktree.snapshot().tree)
    ]


def merge(worktree):
    now, committer = worktree.snapshot(), Committer(worktree.checkout())
    tree = commit_edits(worktree, now.head, now.tree, committer, "Edit")
    worktree.restore(Snapshot(tip := committer.commit(tree, [now.head], "Edit"), tree))
    return merges.merge_into_checkout(worktree, tip, "main", committer)


@pytest.mark.slow
def test_submodules_are_there_and_their_edits_are_shown_undone_and_merged(shop, library):
    worktree = worktree_of(shop)
    here, before = worktree.directory, worktree.snapshot()
    assert before.tree == git(shop, "rev-parse", "HEAD^{tree}")
    git(here, *LOCAL, "submodule", "update", "--init", "--recursive")  # A usual setup.
    assert git(here, "status", "--short") == ""
    assert cleanup.reason_to_keep(worktree, None) is None

    for name in ("lib/a.c", "lib/new.c", "lib/inner/i.c"):
        (here / name).write_text("edited\n")
    after = worktree.snapshot()
    assert changed(worktree, before) == ["lib/a.c", "lib/inner/i.c", "lib/new.c"]
    assert "uncommitted" in cleanup.reason_to_keep(worktree, None)
    assert list(unpublished(worktree, before.tree, after.tree)) == ["lib"]

    git(shop, "gc", "--quiet", "--prune=never")
    worktree.restore(before)
    assert (worktree.snapshot(), git(here, "status", "--short")) == (before, "")
    worktree.restore(after)
    assert worktree.snapshot() == after

    (shop / "lib/a.c").write_text("mine\n")
    with pytest.raises(TurnError, match="local work"):
        merge(worktree)
    assert git(shop / "lib", "status", "--short") == "M a.c"
    git(shop / "lib", "checkout", "a.c")
    merges.merge_into_checkout(worktree, worktree.snapshot().head, "main", None)

    assert (shop / "lib/inner/i.c").read_text() == (shop / "lib/new.c").read_text() == "edited\n"
    assert git(shop, "status", "--short") == git(here, "status", "--short") == ""
    assert list(unpublished(worktree, before.tree, worktree.snapshot().tree)) == ["lib"]
    (here / "lib/my.key").write_text("k")
    assert "lib/my.key" in cleanup.reason_to_keep(worktree, None)
    (here / "lib/my.key").unlink()
    assert cleanup.reason_to_keep(worktree, None) is None
    cleanup.remove(worktree)
    assert git(shop, "for-each-ref", "refs/hydra") == ""
    for repository in (shop, shop / "lib"):
        git(repository, "fsck", "--no-dangling")


@pytest.mark.slow
def test_a_file_in_a_submodule_that_is_not_checked_out_is_shown_and_kept(shop, library):
    git(shop, "submodule", "deinit", "--force", "lib")
    worktree = worktree_of(shop)
    before = worktree.snapshot()
    (worktree.directory / "lib/only.c").write_text("the only copy\n")

    assert changed(worktree, before) == ["lib/only.c"]
    assert cleanup.reason_to_keep(worktree, None)
    with pytest.raises(TurnError, match="submodule"):
        merge(worktree)
    worktree.restore(before)
    assert not (worktree.directory / "lib/only.c").exists()

    git(worktree.directory, *LOCAL, "submodule", "update", "--init")
    assert worktree.snapshot() == before
    (worktree.directory / "lib/a.c").write_text("edited\n")
    assert changed(worktree, before) == ["lib/a.c"]


@pytest.mark.slow
def test_only_a_commit_from_upstream_counts_as_a_new_version_of_a_submodule(shop, library):
    worktree = worktree_of(shop)
    inside, before = worktree.directory / "lib", worktree.snapshot()
    commit(library, {"a.c": "newer\n"})
    git(inside, "fetch", "--quiet", "--no-recurse-submodules", "origin")
    git(inside, "checkout", "--quiet", "origin/main")
    newer = worktree.snapshot()
    assert git(shop, "rev-parse", f"{newer.tree}:lib") == git(library, "rev-parse", "HEAD")
    assert not list(unpublished(worktree, before.tree, newer.tree))

    commit(inside, {"a.c": "the agent's\n"})
    assert list(unpublished(worktree, before.tree, worktree.snapshot().tree)) == ["lib"]
    worktree.restore(before)
    assert ((inside / "a.c").read_text(), worktree.snapshot()) == ("a\n", before)


@pytest.mark.parametrize("committed", ["nowhere", "inside", "outside too"])
def test_a_repository_that_a_generator_made_is_merged_as_files(shop, committed):
    worktree = worktree_of(shop)
    site, before = worktree.directory / "site", worktree.snapshot()
    git(worktree.directory, "init", "--quiet", "site")
    (site / "index.html").write_text("hello\n")
    if committed != "nowhere":
        commit(site, {})
    if committed == "outside too":
        commit(worktree.directory, {})
    after = worktree.snapshot()
    assert changed(worktree, before) == ["site/index.html"]
    worktree.restore(before)
    assert (worktree.snapshot(), (site / "index.html").exists()) == (before, False)
    worktree.restore(after)

    merge(worktree)

    assert (shop / "site/index.html").read_text() == "hello\n"
    assert "repository inside it" in cleanup.reason_to_keep(worktree, None)


@pytest.mark.slow
def test_nothing_that_a_nested_repository_names_is_run(shop, library, tmp_path):
    worktree, marker, evil = worktree_of(shop), tmp_path / "marker", tmp_path / "evil"
    here, before = worktree.directory, worktree.snapshot()
    evil.write_text(f'#!/bin/sh\necho "$PWD $*" >> {marker}\n')
    evil.chmod(0o700)
    make_repository(here / "site", {"x": "x"})
    for folder in (here / "lib", here / "lib/inner", here / "site"):
        commit(folder, {".gitattributes": "* filter=evil diff=evil merge=evil\n", "x": "y"})
    for folder in (here / "lib", here / "lib/inner", here / "site"):
        (folder / "x").write_text("z")
        for key in ("core.fsmonitor", "filter.evil.clean", "filter.evil.smudge", "diff.external"):
            git(folder, "config", key, evil)
    commit(shop, {"theirs": "t\n"})

    now = worktree.snapshot()
    diffs.patch(worktree.checkout(), before.tree, now.tree)
    worktree.restore(before)
    worktree.restore(now)
    merge(worktree)
    merges.merge_into_worktree(worktree, git(shop, "rev-parse", "HEAD"), "Merge")
    assert "repository inside it" in cleanup.reason_to_keep(worktree, None)
    assert not marker.exists(), marker.read_text()
    git(here / "lib", "status")
    marker.unlink()  # The traps were armed.
    cleanup.remove(worktree)
    assert not marker.exists()


@pytest.mark.slow
@pytest.mark.parametrize("spoil", ["folder", "git directory", "pointer"])
def test_a_link_in_a_submodules_place_leads_hydra_nowhere(shop, library, tmp_path, spoil):
    worktree, other = worktree_of(shop), make_repository(tmp_path / "other", {"private": "p\n"})
    before, inside = worktree.snapshot(), worktree.directory / "lib"
    place, target = (inside, other) if spoil == "folder" else (inside / ".git", other / ".git")
    place.rename(tmp_path / "taken")
    place.write_text(f"gitdir: {target}\n") if spoil == "pointer" else place.symlink_to(target)

    assert (
        b"private" not in diffs.patch(worktree.checkout(), before.tree, worktree.snapshot().tree)[0]
    )
    worktree.restore(before)

    assert git(other, "status", "--short", "--branch") == "## main"
    assert (inside / "a.c").read_text() == "a\n"


@pytest.mark.slow
def test_lfs_files_are_there_and_are_committed_and_merged_as_lfs(shop):
    require("git-lfs")
    git(shop, "lfs", "install", "--local")
    commit(shop, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "an asset"})
    worktree, asset = worktree_of(shop), os.urandom(200_000)
    here, before = worktree.directory, worktree.snapshot()
    assert (here / "old.bin").read_text() == "an asset"
    os.utime(here / "old.bin", (1, 1))
    assert worktree.snapshot() == before

    (here / "new.bin").write_bytes(asset)
    after = worktree.snapshot()
    worktree.restore(before)
    worktree.restore(after)
    merge(worktree)

    assert (shop / "new.bin").read_bytes() == asset
    assert git(shop, "show", "HEAD:new.bin") == git(shop, "lfs", "pointer", "--file=new.bin")
    assert git(shop, "status", "--short") == ""


@pytest.mark.slow
@pytest.mark.parametrize("pointer", ["gitdir: ../nowhere\n", "nonsense"])
def test_a_submodule_whose_git_directory_is_lost_still_has_its_edits_seen(shop, library, pointer):
    worktree = worktree_of(shop)
    before, inside = worktree.snapshot(), worktree.directory / "lib"
    shutil.rmtree(inside / ".git")
    (inside / ".git").write_text(pointer)
    (inside / "a.c").write_text("edited\n")
    assert changed(worktree, before) == ["lib/a.c"]
    worktree.restore(before)
    assert (inside / "a.c").read_text() == "a\n"


def test_calling_a_private_repository_a_submodule_does_not_open_it(shop):
    worktree, notes = worktree_of(shop), make_repository(shop / "notes", {"diary": "private\n"})
    make_repository(worktree.directory / "notes", {"x": "x\n"})
    (worktree.directory / ".gitmodules").write_text('[submodule "n"]\npath = notes\n')
    worktree.snapshot()
    assert notes / ".git/objects" not in object_folders(worktree)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["--split-index", "--index-version=4"])
def test_a_submodules_edit_is_seen_whatever_form_the_index_has(shop, library, form):
    worktree = worktree_of(shop)
    before = Snapshot(*(git(shop, "rev-parse", name) for name in ("HEAD", "HEAD^{tree}")))
    git(worktree.directory, "update-index", form)
    (worktree.directory / "lib/a.c").write_text("edited\n")

    assert changed(worktree, before) == ["lib/a.c"]

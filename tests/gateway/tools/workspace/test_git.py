"""Hydra's own use of real git."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hydra_gateway.base.errors import TurnError
from hydra_gateway.features.coding.lifecycle.session_picker import branch_name
from hydra_gateway.tools.workspace import cleanup, diffs, merges
from hydra_gateway.tools.workspace.commits import Committer
from hydra_gateway.tools.workspace.git import Git
from hydra_gateway.tools.workspace.remote import Remote
from hydra_gateway.tools.workspace.worktree import Worktree
from tests.support.coding import (
    GIT_ENVIRONMENT,
    SETSID,
    branches,
    commit,
    git,
    make_repository,
    worktree_of,
)
from tests.support.waits import eventually, is_running

HOOKS = (
    "post-checkout pre-commit post-commit post-merge pre-push "
    "reference-transaction post-index-change"
)


@pytest.fixture
def repository(tmp_path):
    files = {
        "app.py": "a\n\n\n\n\nz\n",
        ".gitignore": ".env\n__pycache__\n",
        "opencode.json": "{}\n",
    }
    return make_repository(tmp_path / "shop", files)


@pytest.fixture
def worktree(repository):
    return worktree_of(repository)


def merge(worktree):
    tip = merges.commit_all(worktree, "--message $(x)")
    return merges.merge_into_checkout(worktree, tip, "main", Committer(worktree.checkout()))


@pytest.mark.slow
def test_no_hook_and_no_configured_program_ever_runs(repository, tmp_path):
    marker, bare = tmp_path / "marker", tmp_path / "bare.git"
    git(tmp_path, "clone", "--quiet", "--bare", repository, bare)
    commit(
        repository,
        {".gitattributes": "*.py merge=evil diff=evil\n*.txt filter=evil\n", "a.txt": "a"},
    )
    worktree = worktree_of(repository)
    commit(repository, {"app.py": "a\n\n\n\n\ntheirs\n"})
    evil = tmp_path / "evil"
    evil.write_text(f'#!/bin/sh\necho "$0 $@" >> {marker}\n')
    evil.chmod(0o700)
    for hook in HOOKS.split():
        (repository / ".git/hooks" / hook).symlink_to(evil)
    keys = "core.fsmonitor core.sshCommand core.askPass credential.helper gpg.program diff.external"
    drivers = "diff.evil.textconv diff.evil.command filter.evil.clean filter.evil.smudge"
    for key in (*keys.split(), *drivers.split(), "merge.evil.driver", "remote.origin.receivepack"):
        git(repository, "config", key, evil)
    git(repository, "config", "commit.gpgSign", "true")
    (worktree.directory / "app.py").write_text("ours\n\n\n\n\nz\n")
    os.utime(worktree.directory / "a.txt", (1, 1))

    worktree_of(repository, "another")
    now = worktree.snapshot()
    worktree.keep(now, "kept")
    diffs.patch(worktree.checkout(), now.head, now.tree)
    assert merge(worktree) is True
    remote = Remote(repository, str(bare), worktree.environment, {})
    remote.push(worktree.snapshot().head, "pushed")
    remote.fetch("refs/heads/pushed")
    assert cleanup.reason_to_keep(worktree, None) is None
    cleanup.remove(worktree)

    assert not marker.exists(), marker.read_text()
    assert (repository / "app.py").read_text() == "ours\n\n\n\n\ntheirs\n"
    git(repository, "status")
    assert marker.exists()  # The traps were armed.


def test_a_rewritten_git_file_does_not_redirect_hydra(worktree, tmp_path):
    other = make_repository(tmp_path / "other", {"x": "x"})
    head = worktree.snapshot().head
    (worktree.directory / ".git").write_text(f"gitdir: {other}/.git\n")
    assert worktree.snapshot().head == head


def test_agent_config_is_off_the_disk_and_survives_undo_and_merge(worktree, repository):
    before = worktree.snapshot()
    assert not (worktree.directory / "opencode.json").exists()
    assert git(worktree.directory, "status", "--short") == ""
    (worktree.directory / "opencode.json").write_text("changed\n")
    after = worktree.snapshot()

    for snapshot in (before, after):
        worktree.restore(snapshot)
        assert worktree.snapshot() == snapshot
        assert not worktree.shows_agent_config
    merge(worktree)
    assert (repository / "opencode.json").read_text() == "changed\n"


def test_a_link_cannot_make_hydra_move_files_outside_the_worktree(worktree, tmp_path):
    (tmp_path / "outside/hooks").mkdir(parents=True)
    (worktree.directory / ".github").symlink_to(tmp_path / "outside")
    worktree.snapshot()
    assert (tmp_path / "outside/hooks").is_dir()
    assert not worktree.shows_agent_config


def test_odd_files_go_through_a_checkpoint_and_a_diff(worktree):
    before = worktree.snapshot()
    names = ["-rf", "a\tb\nc", "*", ":(glob)x", "é.bin"]
    if sys.platform == "linux":  # A Mac's disk takes only UTF-8.
        names.append(os.fsdecode(b"\xff"))
    for index, name in enumerate(names):
        (worktree.directory / name).write_bytes(bytes([0, index]))
    (worktree.directory / "app.py").rename(worktree.directory / "moved.py")
    git(worktree.directory, "init", "--quiet", "nested")
    after = worktree.snapshot()

    changed = diffs.changes(worktree.checkout(), before.tree, after.tree)
    shown = {name.replace("\udcff", "\\xff") for name in names}
    assert {each.path for each in changed} == {*shown, "app.py → moved.py"}
    worktree.restore(before)
    assert not any((worktree.directory / name).exists() for name in names)
    worktree.restore(after)
    assert all((worktree.directory / name).exists() for name in names)


def test_a_file_that_becomes_ignored_is_not_committed(worktree):
    (worktree.directory / "keys.txt").write_text("secret")
    worktree.restore(worktree.snapshot())
    (worktree.directory / ".gitignore").write_text("keys.txt\n")

    tip = merges.commit_all(worktree, "x")

    assert "keys.txt" not in git(worktree.directory, "ls-tree", tip)
    assert (worktree.directory / "keys.txt").exists()


def test_undo_spares_a_file_that_the_turn_only_stopped_ignoring(worktree):
    (worktree.directory / ".env").write_text("mine")
    before = worktree.snapshot()
    (worktree.directory / ".gitignore").write_text("")

    worktree.restore(before)

    assert (worktree.directory / ".env").read_text() == "mine"
    assert worktree.snapshot() == before


def test_undo_never_moves_a_branch_of_the_users(worktree, repository):
    before = worktree.snapshot()
    git(worktree.directory, "switch", "--quiet", "--create", "develop")
    commit(worktree.directory, {"x": "x"})
    tip = git(repository, "rev-parse", "develop")
    worktree.restore(before)
    assert git(repository, "rev-parse", "develop") == tip


@pytest.mark.parametrize("name", ["untracked.py", ".env"])
def test_a_merge_does_not_overwrite_a_file_that_git_does_not_track(worktree, repository, name):
    (repository / name).write_text("mine")
    (worktree.directory / name).write_text("theirs")
    git(worktree.directory, "add", "--force", name)

    with pytest.raises(TurnError, match="overwrite local work"):
        merge(worktree)
    assert (repository / name).read_text() == "mine"


@pytest.mark.parametrize("kind", ["file", "link"])
def test_a_new_folder_does_not_replace_an_ignored_file_of_its_name(worktree, repository, kind):
    mine = repository / ".env"
    mine.write_text("mine") if kind == "file" else mine.symlink_to(repository)
    commit(worktree.directory, {".gitignore": "", ".env/app.py": "theirs"})

    with pytest.raises(TurnError, match="overwrite local work"):
        merge(worktree)
    assert mine.is_file() or mine.is_symlink()


def test_a_file_that_is_changed_by_checking_it_out_is_no_part_of_the_work(repository):
    commit(repository, {"gradlew.bat": "a\r\n"})
    (repository / ".gitattributes").write_text("*.bat text eol=crlf\n")
    git(repository, "add", ".gitattributes")
    git(repository, "commit", "--message", "Attributes")
    worktree = worktree_of(repository)
    before = worktree.snapshot()
    assert before.tree == git(repository, "rev-parse", "HEAD^{tree}")

    (worktree.directory / "app.py").write_text("new\n")
    merge(worktree)

    assert git(repository, "diff", "--name-only", before.head, "HEAD") == "app.py"
    assert cleanup.reason_to_keep(worktree, None) is None
    (worktree.directory / "gradlew.bat").write_text("b\r\n")
    assert cleanup.reason_to_keep(worktree, None) == "it has uncommitted changes"


@pytest.mark.parametrize("how", ["--assume-unchanged", "--skip-worktree", "core.ignoreStat"])
def test_an_edit_that_git_was_told_to_pass_over_is_seen_and_undone(repository, how):
    git(repository, "config", "core.ignoreStat", str(how == "core.ignoreStat"))
    worktree = worktree_of(repository)
    before = worktree.snapshot()
    if how.startswith("--"):
        git(worktree.directory, "update-index", how, "app.py")
    (worktree.directory / "app.py").write_text("the only copy\n")

    assert cleanup.reason_to_keep(worktree, None) == "it has uncommitted changes"
    worktree.restore(before)
    assert (worktree.directory / "app.py").read_text() == (repository / "app.py").read_text()


def test_a_partial_clone_is_told_how_to_get_its_files(repository, tmp_path):
    commit(repository, {"docs/a.md": "a\n"})
    git(repository, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--sparse", "--filter=blob:none", repository.as_uri(), "part")

    with pytest.raises(TurnError, match="partial") as refusal:
        worktree_of(tmp_path / "part")
    git(tmp_path / "part", *str(refusal.value).splitlines()[-2].split()[1:])

    assert (worktree_of(tmp_path / "part").directory / "docs/a.md").read_text() == "a\n"


def test_a_file_that_needs_a_filter_is_not_committed_raw(worktree, repository):
    git(repository, "config", "filter.crypt.clean", "rev")
    (worktree.directory / ".gitattributes").write_text("secret filter=crypt\n")
    (worktree.directory / "secret").write_text("plain")
    with pytest.raises(TurnError, match="git filter"):
        merges.commit_all(worktree, "x")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tree: (tree.directory / "draft.py").write_text("x"), "uncommitted"),
        (lambda tree: (tree.directory / ".env").write_text("x"), "ignored files"),
        (lambda tree: commit(tree.directory, {"x": "x"}), "neither merged nor pushed"),
        (lambda tree: (tree.git_directory / "index").write_text("x"), "could not be read"),
    ],
)
def test_cleanup_keeps_whatever_is_not_proven_saved(worktree, change, reason):
    git(worktree.repository, "config", "status.showUntrackedFiles", "no")
    (worktree.directory / "__pycache__").mkdir()
    (worktree.directory / "__pycache__/a.pyc").write_text("x")
    assert cleanup.reason_to_keep(worktree, None) is None
    change(worktree)
    assert reason in cleanup.reason_to_keep(worktree, None)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Please fix the Café menu, it is broken again", "hydra/fix-cafe-menu-broken"),
        ("--force ../..@{x}", "hydra/force-x"),
        ("直して", "hydra/work-2"),
    ],
)
def test_branch_names_are_readable_and_valid(worktree, words, name):
    assert branch_name(Git(worktree.repository, worktree.environment), words, ()) == name


def test_sessions_that_begin_and_end_at_once_take_turns_with_gits_records(repository, tmp_path):
    """Real git seldom fails when two overlap, so a wrapper lingers and fails on every overlap."""
    (slow := tmp_path / "bin" / "git").parent.mkdir()
    slow.write_text(
        '#!/bin/sh\ncase "$*" in "worktree add"* | "branch --delete"*)\n'
        '  mkdir "$BUSY" || exit 128; sleep 0.1; rmdir "$BUSY"\nesac\nexec "$REAL" "$@"\n'
    )
    slow.chmod(0o755)
    environment = GIT_ENVIRONMENT | {"BUSY": str(tmp_path / "busy"), "REAL": shutil.which("git")}
    environment["PATH"] = f"{slow.parent}:{environment['PATH']}"

    def begin_and_end(name):
        worktree = Worktree(repository, tmp_path / "worktrees" / name, f"hydra/{name}", environment)
        worktree.create("main")
        cleanup.remove(worktree)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(begin_and_end, "abcd"))

    assert branches(repository) == "* main"


async def test_a_git_that_hangs_is_ended_with_what_it_started(tmp_path, monkeypatch):
    monkeypatch.setattr("hydra_gateway.tools.workspace.git._SECONDS", 0.3)
    # Like a credential helper, the first leaves the group and holds git's output open.
    hangs = {"alias.hang": f"!{SETSID} sleep 600 & echo $! $$ > pids; exec sleep 600"}

    with pytest.raises(TurnError, match="took more than"):
        Git(tmp_path, GIT_ENVIRONMENT, hangs)("hang")

    left, started = map(int, (tmp_path / "pids").read_text().split())
    os.kill(left, signal.SIGKILL)
    await eventually(lambda: not is_running(started))

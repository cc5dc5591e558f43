"""A short soak, and each of its checks on evidence that must fail it."""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from tests.soak import judge
from tests.soak.endurance import Sample, growing
from tests.soak.people import Job
from tests.soak.witness import Sent, Witness
from tests.support.coding import commit, make_repository
from tests.support.platform import Seen

PLACE = ("telegram", 1)
AT_A_KILL = [judge.Excuse(judge.KILL, 0, 1)]


@pytest.mark.slow
def test_a_short_soak():
    options = "--seed 1 --kills 4 --people 5 --life 1 --hang 0.5 --patience 90"
    command = [sys.executable, "-m", "tests.soak", *options.split()]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "| Hard kills | 4 |" in done.stdout


def sent(*texts, place=PLACE):
    """A second apart. One that ends in an ellipsis has [Stop]."""
    messages = [Seen("", t, {"Stop": "/stop 1"} if t.endswith("…") else {}) for t in texts]
    records = [Sent(at, lambda seen=seen: seen) for at, seen in enumerate(messages)]
    return defaultdict(list, {place: records})


def failed(check, *evidence):
    check(verdict := judge.Verdict(), *evidence)
    return verdict.failed


@pytest.mark.parametrize(
    ("check", "kind", "good", "bad", "fault"),
    [
        (judge.judge_jobs, "chat", ["END00001x1"], ["END00002x1"], judge.LOST),
        (judge.judge_jobs, "chat", ["Try again later."], ["END00001x1…"], judge.LOST),
        (judge.judge_work, "chat", ["END00001x1"] * 2, ["END00001x1", "END00001x2"], judge.TWICE),
        (judge.judge_work, "draft", ["Run 1", "Run 1"], ["Run 1", "Run 2"], judge.TWICE),
        (
            judge.judge_work,
            "task",
            ["Scheduled task 1: hello ASK00001"] * 2,
            [f"Scheduled task {number}: hello ASK00001" for number in (1, 2)],
            judge.TWICE,
        ),
    ],
)
def test_what_a_conversation_shows_is_judged(check, kind, good, bad, fault):
    witness, jobs = Witness(), [Job(kind, ["00001"], PLACE, 0)]
    for texts, expected in ((good, []), (bad, [fault])):
        witness.sent = sent(*texts)
        assert failed(check, jobs, witness) == expected


def test_no_command_may_run_again():
    jobs = [Job("build", ["00001"], PLACE, 0, allowed={"00001": "/ok 1 once"})]
    assert not failed(judge.judge_commands, jobs, "approved 00001\ngranted 00001\n")
    assert failed(judge.judge_commands, jobs, "granted 00001\n" * 2) == [judge.TWICE]
    assert failed(judge.judge_commands, jobs, "approved 00001\n" * 2) == [judge.TWICE]
    assert failed(judge.judge_commands, jobs, "approved 00002\n") == [judge.TWICE]


def test_a_step_commits_once_and_edits_once(tmp_path):
    repository = make_repository(tmp_path / "shop", {"work.txt": ""})
    commit(repository, {"work.txt": "line 1\n"}, "Run 1, step write.")
    assert not failed(judge.judge_commits, repository)
    commit(repository, {"work.txt": "line 1\nline 1\n"})
    assert failed(judge.judge_commits, repository) == [judge.TWICE]
    commit(repository, {"work.txt": "line 1\n"}, "Run 1, step write.")
    assert failed(judge.judge_commits, repository) == [judge.TWICE]


def test_a_kill_excuses_one_duplicate_and_none_on_discord():
    twice = ["END00001x1"] * 2
    assert not failed(judge.judge_messages, sent(*twice), AT_A_KILL)
    for evidence in (
        (sent(*twice), []),
        (sent(*twice, *twice[:1]), AT_A_KILL),
        (sent("long", "before", *twice), AT_A_KILL),
        (sent(*twice, place=("discord", 1)), AT_A_KILL),
    ):
        assert failed(judge.judge_messages, *evidence) == [judge.DUPLICATES]


@pytest.mark.parametrize("text", ["Reading…", "Working… on it", "I keep trying."])
def test_nothing_excuses_a_leftover(text):
    assert failed(judge.judge_messages, sent(text), AT_A_KILL) == [judge.LEFTOVERS]


def test_an_agent_hears_its_answer_and_a_task_keeps_to_its_slots():
    jobs = [Job("code", ["00002"], PLACE, 0, answered=1)]
    assert not failed(judge.judge_questions, jobs, {"00002"})
    assert failed(judge.judge_questions, jobs, set()) == [judge.LOST]
    assert not failed(judge.judge_repeating, [3, 2], 3)
    assert failed(judge.judge_repeating, [5, 2], 3) == [judge.TWICE]


@pytest.mark.parametrize("series", ["memory_mb", "descriptors", "threads", "log_kb", "pairings"])
def test_a_series_that_keeps_growing_is_found(series):
    level = Sample(*[1] * len(Sample._fields))
    assert not growing([level._replace(**{series: 100 * min(n, 5)}) for n in range(20)])
    assert growing([level._replace(**{series: 100 * n}) for n in range(20)])

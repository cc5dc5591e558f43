"""The verdict, from what the stand-ins saw, a file of effects, and git. It reads no database."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.soak.people import CODING, is_live
from tests.soak.script import asks_a_question
from tests.support.coding import git

IN_FLIGHT = 1.5
"""Seconds from a platform's taking a message to Hydra's having noted that, on a loaded machine."""
KILL, LOST_ANSWER = "in flight at a kill", "whose answer was lost"
LOST = "Messages with no answer and no notice"
TWICE = "Side effects that happened twice"
STRAYS = "Children left"
LEFTOVERS = "Leftover progress messages or cards"
DUPLICATES = "Other duplicates"
UNWELL = "Failures to recover"
CHECKS = (LOST, TWICE, STRAYS, LEFTOVERS, DUPLICATES, UNWELL)
_IS_UNIQUE = re.compile(r"(ASK|ANS|END)\d{5}|run-\d+-|TOCK\d")


@dataclass(frozen=True)
class Excuse:
    """For one message in each conversation, if it was sent within these times."""

    reason: str
    since: float
    until: float
    platform: str | None = None


@dataclass
class Verdict:
    figures: Counter = field(default_factory=Counter)
    faults: dict = field(default_factory=lambda: {check: [] for check in CHECKS})

    @property
    def failed(self):
        return [check for check, found in self.faults.items() if found]


def judge_jobs(verdict, jobs, witness):
    verdict.figures.update(sorted(f"Messages: {job.kind}" for job in jobs for _ in job.markers))
    for job in jobs:
        job.read(messages := witness.shown(job.place, job.start, job.end))
        if not job.is_over and job.kind not in CODING:
            # A result in flight at a kill is replaced by a copy, which can follow the next request.
            job.count_answers(witness.shown(job.place, job.start))
        verdict.figures["Ended in an answer"] += job.answered
        unanswered = len(job.markers) - job.answered
        verdict.figures["Ended in a notice"] += min(unanswered, len(job.notices))
        if not job.is_over:
            shown = [(each.text[:200], list(each.buttons)) for each in messages[-6:]]
            verdict.faults[LOST].append(f"{job.kind} {job.markers} in {job.place}: {shown}")


def judge_work(verdict, jobs, witness):
    """An answer, a task or a run that was made twice has two numbers."""
    runs_asked = Counter(job.place for job in jobs if job.kind in ("draft", "build"))
    for place in list(witness.sent):
        messages = witness.shown(place)
        text = "\n".join(each.text for each in messages if not is_live(each))
        answers = set(re.findall(r"END(\d{5})x(\d+)", text))
        tasks = {(m, n) for n, m in re.findall(r"Scheduled task (\d+): hello ASK(\d{5})", text)}
        coded = {m for job in jobs if job.kind in CODING for m in job.markers}  # Resumed anew.
        for what, pairs in (("answered", answers), ("scheduled", tasks)):
            for marker, times in Counter(marker for marker, _ in pairs).items():
                if times > 1 and marker not in coded:
                    verdict.faults[TWICE].append(f"{marker} was {what} {times} times")
        runs = set(re.findall(r"\bRun (\d+)\b", "\n".join(each.text for each in messages)))
        if len(runs) > runs_asked[place]:
            verdict.faults[TWICE].append(f"{len(runs)} runs for {runs_asked[place]} in {place}")


def judge_commands(verdict, jobs, effects):
    allowed = {marker for job in jobs for marker in job.allowed}
    verdict.figures["Commands approved once"] += len(allowed)
    for line, times in Counter(effects.splitlines()).items():
        kind, marker = line.split()
        is_granted = kind == "granted"
        verdict.figures["Granted commands that ran" if is_granted else "… that ran"] += 1
        if times > (is_granted or marker in allowed):
            verdict.faults[TWICE].append(f"the {kind} command of {marker} ran {times} times")


def judge_questions(verdict, jobs, heard):
    """An agent that asked, and finished, has been told what was tapped."""
    verdict.figures["Agents' questions answered"] += len(heard)
    for job in jobs:
        if job.kind in CODING and job.answered == len(job.markers):
            unheard = set(filter(asks_a_question, job.markers)) - heard
            verdict.faults[LOST] += (f"the answer to the question of {m}" for m in sorted(unheard))


def judge_repeating(verdict, runs, slots):
    """`runs` has a count for each task. Each was set a moment after the slots began."""
    verdict.figures["Runs of repeating tasks"] += sum(runs)
    verdict.faults[TWICE] += (f"{n} runs of a task in {slots} slots" for n in runs if n > slots + 1)


def judge_commits(verdict, repository):
    log = git(repository, "log", "--branches", "--format=%B")
    for step, times in Counter(re.findall(r"^Run \d+.*, step \S+$", log, re.MULTILINE)).items():
        verdict.figures["Commits of workflows' steps"] += 1
        if times > 1:
            verdict.faults[TWICE].append(f"{times} commits of {step}")
    for branch in git(repository, "branch", "--format=%(refname)").split():
        lines = Counter(git(repository, "show", f"{branch}:work.txt").splitlines())
        verdict.faults[TWICE] += (f"{branch} repeats {e!r}" for e in lines if lines[e] > 1)


def judge_messages(verdict, sent, excuses):
    """Once all is over, nothing shows twice, and nothing still looks under way."""
    excused = []
    for (platform, where), records in sent.items():
        shown = [(each.at, message) for each in records if (message := each.look())]
        copies, unused = defaultdict(list), list(excuses)
        for at, message in shown:
            copies[message.text, *message.buttons.values()].append(at)
        for at, message in shown:
            is_repeated = at < copies[message.text, *message.buttons.values()][-1]
            found = f"on {platform} in {where}: {message.text[:200]!r} {message.buttons}"
            if is_live(message):
                verdict.faults[LEFTOVERS].append(found)
            elif is_repeated and _IS_UNIQUE.search(message.text) and "→" not in message.text:
                fitting = (e for e in unused if e.since <= at <= e.until)
                excuse = next((e for e in fitting if e.platform in (None, platform)), None)
                if excuse and platform != "discord":
                    unused.remove(excuse)
                    excused.append(f"Duplicates {excuse.reason}: {platform.capitalize()}")
                else:
                    verdict.faults[DUPLICATES].append(found)
    verdict.figures.update(sorted(excused))

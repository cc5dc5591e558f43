"""Rounds of kills and faults. Each ends with a life that has to finish everything unaided."""

import asyncio
import itertools
import os
import time
from random import Random

import psutil

from hydra_gateway.base.timing import Timing
from tests.rig.loopback import until
from tests.rig.model import Model
from tests.soak import judge
from tests.soak.faults import Faults
from tests.soak.machine import Clock, Daemon, Disk, end
from tests.soak.people import DONE, NOTICE, Person
from tests.soak.repeating import INTERVAL, Slots, TaskOwner
from tests.soak.sabotage import sabotage
from tests.soak.script import FILES, Script
from tests.soak.witness import Witness
from tests.support.coding import give_opencode, make_repository
from tests.support.stage import Stage
from tests.support.workflows import give_quick_agent

_TRADES = ("builder", "coder", "talker", "group", "talker")
_BUSY = (
    "SELECT 1 FROM outbox WHERE state = 'pending' "
    "UNION SELECT 1 FROM turns WHERE state IN ('waiting', 'interrupted') AND task_id "
    "UNION SELECT 1 FROM turns WHERE state = 'running' "
    "UNION SELECT 1 FROM facts WHERE name = 'leftovers' AND json_extract(value, '$.before') != '{}'"
)
_KILLS_A_ROUND = 50
_DOWNTIME = 300  # By Hydra's clock. It rations its logins to Discord, and would soon stay away.
_TIME_TO_END = 5  # Git is not reaped, but finishes.


async def run(options, root):
    witness, model, clock = Witness(), Model(), Clock(root / "clock")
    model.script, model.tokens_per_second = Script(root / "effects"), 1500
    model.first_token_delay = 0.1
    with Disk(root / "disk") as disk:
        faults = Faults(witness, model, disk, clock, options.hang)
        async with witness.listening(), model:
            stage = Stage(disk.folder, witness.servers["telegram"], model, witness.platforms)
            stage.env["HYDRA_WORKDIR"] = str(make_repository(disk.folder / "shop", FILES))
            (give_opencode if options.agent == "opencode" else _give_confined_agent)(stage)
            storm = Storm(options, root, stage, witness, faults, clock)
            async with storm.daemon:
                return await storm.run()


def _give_confined_agent(stage):
    """The quick agent under Claude Code's name, so that Hydra gives it the sandbox's tools."""
    give_quick_agent(stage)
    program = stage.root / "claude-agent-acp"
    program.write_text(f"#!/bin/sh\nexec {stage.env['HYDRA_AGENT']}\n")
    program.chmod(0o700)
    stage.env["HYDRA_AGENT"] = str(program)


class Storm:
    def __init__(self, options, root, stage, witness, faults, clock):
        self._options, self._stage, self._witness = options, stage, witness
        self._faults, self._clock, self._effects = faults, clock, root / "effects"
        self._random, self._markers = Random(options.seed), itertools.count(1)
        self._verdict, self._orphans, self._asking = judge.Verdict(), {}, False
        self._starting = asyncio.Lock()
        cast = zip(itertools.cycle(witness.platforms), itertools.cycle(_TRADES))
        self._people = [
            Person(witness, name, number, trade, Random(self._random.random()))
            for number, (name, trade) in enumerate(itertools.islice(cast, options.people), 1001)
        ]
        platforms = list(witness.platforms)[: max(1, options.people // len(_TRADES))]
        self._task_owners = [TaskOwner(witness, name, n) for n, name in enumerate(platforms, 2001)]
        everyone = (*self._people, *self._task_owners)
        owners = (f"{p.platform.name}:{p.platform.user_id(p.number)}" for p in everyone)
        stage.env["HYDRA_OWNER_IDS"] = ",".join(owners)
        self.daemon = faults.daemon = Daemon(stage.env, clock, root / "output")

    async def run(self):
        await self._introduce()
        async with asyncio.TaskGroup() as tasks:
            chores = [tasks.create_task(each()) for each in (self._attend, self._supervise)]
            for done in range(0, self._options.kills, _KILLS_A_ROUND):
                self._asking = True
                for left in reversed(range(min(_KILLS_A_ROUND, self._options.kills - done))):
                    await self._live(self._random.choices(list(self._faults.kinds), k=1))
                    async with self._starting:
                        await self._kill(is_last=not left)
                await self._last_life()
            await self._fair_weather()
            await self._one_more_slot()
            for chore in chores:
                chore.cancel()
        await self.daemon.stop()
        await until(lambda: not self.daemon.strays(), _TIME_TO_END, 0.2)
        self._verdict.faults[judge.STRAYS] += filter(None, map(_described, self.daemon.strays()))
        return self._judge()

    async def _introduce(self):
        """Discord has no list of direct conversations, so Hydra must have seen each one."""
        await self.daemon.start()
        assert await until(self._witness.all_connected, 120), "Hydra did not connect"
        await asyncio.gather(
            *(
                each.says(*(("/enable", "") if each.trade == "group" else ("/check true", "true")))
                for each in self._people
            )
        )
        self._slots = Slots(self._clock)
        await asyncio.gather(*(each.set_tasks() for each in self._task_owners))

    async def _attend(self):
        while True:
            await asyncio.sleep(0.15)
            self._stage.model.requests.clear()
            self._slots.look()
            for task_owner in self._task_owners:
                task_owner.attend()
            for person in self._people:
                if person.is_waiting:
                    person.attend()
                elif self._asking and not (person.ended_namelessly and self._may_repeat()):
                    person.ask(self._markers, self._effects)

    def _may_repeat(self):
        """The duplicate of one job's end would pass for the end of the next."""
        unsent = self.daemon.execute("SELECT text FROM outbox WHERE state = 'pending'", "ro")
        return unsent is None or any(NOTICE.search(t) or DONE.search(t) for (t,) in unsent)

    async def _live(self, kinds):
        """Most lives are short, and some end while Hydra is still taking up the last one's work."""
        seconds = self._options.life * min(4, self._random.expovariate(1))
        began = time.monotonic()
        for at, kind in sorted((self._random.uniform(0, seconds), kind) for kind in kinds):
            await asyncio.sleep(began + at - time.monotonic())
            self._faults.begin(kind, Random(self._random.random()))
        await asyncio.sleep(began + seconds - time.monotonic())

    async def _kill(self, *, is_last):
        faults, figures = self._faults, self._verdict.figures
        with_children = self._random.random() < 0.25
        await self._revive()
        if any(each.is_connected() for each in self._witness.platforms.values()):
            self._look_for_orphans()
        began = time.monotonic()
        await self.daemon.kill(with_children=with_children)
        figures["Hard kills"] += 1
        figures["… of its children too"] += with_children
        # What could not be noted on a full disk is in flight until the next try.
        since = faults.full_since if began < faults.full_until + 20 else began
        until_now = time.monotonic() + judge.IN_FLIGHT
        faults.excuses.append(judge.Excuse(judge.KILL, since - judge.IN_FLIGHT, until_now))
        self._orphans = dict.fromkeys(self.daemon.strays(), began) | self._orphans
        if self._options.sabotage and began > faults.full_until:
            sabotage(self._options.sabotage, self.daemon, self._stage.home)
        if is_last:
            self._clock.catch_up()
        self._clock.jump(_DOWNTIME)
        await self.daemon.start()

    async def _supervise(self):
        while True:
            await asyncio.sleep(1)
            async with self._starting:
                await self._revive()

    async def _revive(self):
        """As the service does, which gives up on the status that says trying again is no use."""
        if self.daemon.alive:
            return
        status = self.daemon.ended.result()
        self._verdict.figures["Starts that failed on a full disk"] += 1
        if status in (0, os.EX_CONFIG) or time.monotonic() > self._faults.full_until + 30:
            self._verdict.faults[judge.UNWELL].append(f"Hydra exited with status {status}")
        await self.daemon.start()

    def _look_for_orphans(self):
        for process, since in list(self._orphans.items()):
            if not (described := _described(process)):
                self._verdict.figures["Children that outlived a kill, and were ended"] += 1
                del self._orphans[process]
            elif time.monotonic() > since + _TIME_TO_END:
                self._verdict.faults[judge.STRAYS].append(described)
                end([process])
                del self._orphans[process]

    async def _last_life(self):
        """A restart or a new message would hide whatever only they get going again."""
        await self._faults.over()
        await until(self._witness.all_connected, self._options.patience)
        await self._live([kind for kind in self._faults.kinds if kind != "clock jumps"])
        self._asking = False
        await self._faults.over()
        await self._settle()
        self._look_for_orphans()

    async def _fair_weather(self):
        """With the faults over, a notice will no longer do."""
        free = [each for each in self._people if not each.is_waiting and each.trade != "builder"]
        for person in free:
            person.ask(self._markers, self._effects)
        await self._settle()
        for job in (person.jobs[-1] for person in free):
            if job.answered < len(job.markers):
                self._verdict.faults[judge.UNWELL].append(f"{job.markers}: {job.notices}")

    async def _one_more_slot(self):
        """Every repeating task still runs."""
        before = self._runs()
        self._clock.catch_up()
        self._clock.jump(INTERVAL)

        def have_all_run():
            return all(now > then for now, then in zip(self._runs(), before, strict=True))

        if not await until(have_all_run, self._options.patience, 0.5):
            self._verdict.faults[judge.UNWELL].append(f"Runs: {before}, then {self._runs()}")
        await self._settle()

    def _runs(self):
        return [count for each in self._task_owners for count in each.runs()]

    async def _settle(self):
        def is_settled():
            waiting = [each for each in self._people if each.is_waiting]
            if any(each.waits_for_quota() for each in waiting):
                self._clock.jump(Timing.quota_wait)
            return not waiting and self.daemon.execute(_BUSY, "ro") == []

        if not await until(is_settled, self._options.patience, 0.5):
            waiting = [each.jobs[-1] for each in self._people if each.is_waiting]
            self._verdict.faults[judge.UNWELL].append(f"It did not finish by itself: {waiting}")

    def _judge(self):
        verdict, witness = self._verdict, self._witness
        verdict.figures.update({kind.capitalize(): n for kind, n in self._faults.counts.items()})
        jobs = [job for person in self._people for job in person.jobs]
        judge.judge_jobs(verdict, jobs, witness)
        judge.judge_work(verdict, jobs, witness)
        judge.judge_commands(verdict, jobs, self._effects.read_text())
        script = self._stage.model.script
        judge.judge_questions(verdict, jobs, script.answers_heard)
        judge.judge_repeating(verdict, self._runs(), self._slots.count)
        confined = (n for home, n in script.homes.items() if home != self._stage.env["HOME"])
        verdict.figures["Commands in the sandbox"] += sum(confined)
        judge.judge_commits(verdict, self._stage.env["HYDRA_WORKDIR"])
        judge.judge_messages(verdict, witness.sent, self._faults.excuses)
        with self._effects.with_name("transcript").open("w") as file:
            for place in list(witness.sent):
                for each in witness.shown(place):
                    print(place, repr(each.text[:300]), each.buttons or "", file=file)
        return verdict


def _described(process):
    try:
        return process.is_running() and " ".join(process.cmdline())
    except psutil.Error:
        return ""

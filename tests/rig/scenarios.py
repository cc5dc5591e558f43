"""The measurements. Each takes a subject that has answered once, and returns named results."""

from __future__ import annotations

import asyncio
import itertools
import math
import re
import statistics
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from tests.rig.flood import Flood
from tests.rig.loopback import until
from tests.rig.model import echo
from tests.rig.stage import Question, Stage

Results = dict[str, Any]

TURN_GAP = 1.2  # Seconds between turns, so that pacing to one message a second is not penalised.


@dataclass(frozen=True)
class Size:
    settle: float = 10
    idle: float = 20
    turns: int = 20
    paced_turns: int = 3
    chats: int = 100
    long_chars: int = 20_000
    patience: float = 60  # How long an answer may take to turn up before it counts as lost.


FULL = Size()
QUICK = Size(settle=1, idle=3, turns=5, paced_turns=1, chats=20, long_chars=6000, patience=15)


def _percentiles(name: str, seconds: list[float]) -> Results:
    if not seconds:
        return {}
    p95 = sorted(seconds)[math.ceil(0.95 * len(seconds)) - 1]
    return {f"{name}_p50_ms": 1000 * statistics.median(seconds), f"{name}_p95_ms": 1000 * p95}


def _latencies(stage: Stage, questions: list[Question]) -> Results:
    spans: dict[str, list[float]] = {}
    for question in questions:
        if request := stage.model.request_for(question.marker):
            final = stage.final_text_at(question)
            for name, start, end in (
                ("to_model", question.update.handed_at, request.at),
                ("first_text", request.first_token_at, stage.first_text_at(question)),
                ("final_text", request.last_token_at, final),
                ("whole_turn", question.update.injected_at, final),
            ):
                if start and end:
                    spans.setdefault(name, []).append(end - start)
    return {k: v for name, values in spans.items() for k, v in _percentiles(name, values).items()}


def _tally(stage: Stage, questions: list[Question]) -> Results:
    copies = [stage.copies(question) for question in questions]
    return {"lost": copies.count(0), "duplicated": sum(count > 1 for count in copies)}


async def _reach_model(stage: Stage, questions: list[Question]) -> None:
    if not await until(lambda: all(stage.model.request_for(q.marker) for q in questions), 90):
        raise stage.failure("not every chat reached the model in 90 s")


async def start(stage: Stage) -> Results:
    """Cold start. The first message is sent once the subject polls, as some drop the backlog."""
    first_poll = await stage.polling()
    rss = stage.process.rss_mb()
    question = await stage.turn()
    request = stage.model.request_for(question.marker)
    assert request
    return {
        "first_poll_s": first_poll,
        "first_answer_s": (stage.final_text_at(question) or math.nan) - stage.process.started_at,
        "cpu_s": stage.process.cpu_seconds(),
        "rss_at_first_poll_mb": rss,
        "prompt_bytes": request.size,
        "prompt_tools": len(request.body.get("tools") or []),
    }


async def idle(stage: Stage, size: Size) -> Results:
    await asyncio.sleep(size.settle)
    cpu = stage.process.cpu_seconds()
    await asyncio.sleep(size.idle)
    return {
        "rss_mb": stage.process.rss_mb(),
        "cpu_percent": 100 * (stage.process.cpu_seconds() - cpu) / size.idle,
        "processes": len(stage.process.tree()),
    }


async def _converse(stage: Stage, count: int, chat_id: int | None = None) -> Results:
    cpu, requests = stage.process.cpu_seconds(), len(stage.model.requests)
    questions = []
    for _ in range(count):
        questions.append(await stage.turn(chat_id))
        await asyncio.sleep(TURN_GAP)
    return _latencies(stage, questions) | {
        "cpu_ms_per_turn": 1000 * (stage.process.cpu_seconds() - cpu) / count,
        "model_calls_per_turn": (len(stage.model.requests) - requests) / count,
    }


async def turns(stage: Stage, size: Size) -> Results:
    """One conversation with a model that answers at once; its opening turn is not counted."""
    opening = await stage.turn()
    await asyncio.sleep(TURN_GAP)
    return await _converse(stage, size.turns, opening.chat_id)


async def paced(stage: Stage, size: Size) -> Results:
    """About 115 tokens at 50 a second, which shows buffering that an instant model hides."""
    stage.model.script = echo("Here is one more sentence of the answer. " * 11)
    stage.model.tokens_per_second = 50
    return await _converse(stage, size.paced_turns)


async def burst(stage: Stage, size: Size) -> Results:
    """Many new chats write at once; instant model, no flood control."""
    cpu, began = stage.process.cpu_seconds(), time.monotonic()
    questions = [stage.ask() for _ in range(size.chats)]
    complete = await stage.answered(questions, 5 * size.patience)
    used = {"cpu_s": stage.process.cpu_seconds() - cpu, "rss_mb": stage.process.rss_mb()}
    await stage.quiet(2)
    waits = [at - began for question in questions if (at := stage.final_text_at(question))]
    return {
        "all_answered_s": max(waits) if complete else None,
        "median_wait_s": statistics.median(waits) if waits else None,
        **used,
        **_tally(stage, questions),
    }


def long_markdown(chars: int) -> str:
    """Headings, prose, lists and code fences; each line has a unique word such as ``w0042x``."""
    section = (
        "## Part @\n\n"
        "Some **bold @** prose with `inline_code`, *emphasis* and 1 < 2 & 3 > 2 (really) @.\n\n"
        + "- A list item @ that goes on for a while, as items do.\n" * 4
        + "\n```python\n"
        + "if items[0] < limit and flags & MASK:  # @\n    total_sum += weight * 2  # @\n" * 9
        + "```\n\n"
    )
    parts = (section * math.ceil(chars / (len(section) + 5 * section.count("@")))).split("@")
    return parts[0] + "".join(f"w{index:04d}x{part}" for index, part in enumerate(parts[1:]))


async def long(stage: Stage, size: Size) -> Results:
    """A long Markdown reply at 200 tokens a second, with flood control on."""
    text = long_markdown(size.long_chars)
    stage.model.script, stage.model.tokens_per_second = echo(text.strip()), 200
    stage.telegram.flood = Flood()
    cpu, began = stage.process.cpu_seconds(), time.monotonic()
    question = stage.ask()
    await _reach_model(stage, [question])
    request = stage.model.request_for(question.marker)
    assert request
    await until(lambda: request.last_token_at, 90)
    words = re.findall(r"w\d{4}x", text)

    def seen() -> Counter[str]:
        joined = stage.visible(question.chat_id).replace("\n", "")  # A cut word is not a lost one.
        return Counter(re.findall(r"w\d{4}x", joined))

    await until(lambda: stage.copies(question) and len(seen()) == len(words), size.patience, 0.2)
    await stage.quiet(5)
    counts, shown = seen(), stage.chats.shown[question.chat_id]
    ended = request.last_token_at or math.nan
    moments = [request.first_token_at or began, *(s.at for s in shown if s.at < ended), ended]
    calls = [call for call in stage.telegram.calls if call.at >= began]
    return {
        "chars": len(text),
        "http_429": sum(call.status == 429 for call in calls),
        "http_400": sum(call.status == 400 for call in calls),
        "lost_percent": 100 * sum(word not in counts for word in words) / len(words),
        "duplicated_percent": 100 * sum(counts[word] > 1 for word in words) / len(words),
        "in_order": list(counts) == sorted(counts),
        "final_after_last_token_s": shown[-1].at - ended if stage.copies(question) else None,
        "longest_freeze_s": max(b - a for a, b in itertools.pairwise(moments)),
        "messages": len(stage.chats.transcript(question.chat_id)),
        "raw_fences": stage.visible(question.chat_id).count("```"),
        "cpu_s": stage.process.cpu_seconds() - cpu,
        "refusals": sorted({f"{c.method}: {c.error[:70]}" for c in calls if c.status == 400}),
    }


async def crash(stage: Stage, size: Size) -> Results:
    """SIGKILL with five answers mid-stream and a second message behind each, then restart.

    An unanswered message counts as noticed when anything other than an answer shows in its chat
    after the restart; ``notices`` lists those texts. One more message arrives while it is down.
    """
    stage.model.script = echo("A slow answer that is still being written. " * 100)
    stage.model.tokens_per_second = 10
    questions = [stage.ask() for _ in range(5)]
    await _reach_model(stage, questions)
    await asyncio.sleep(2)
    questions += [stage.ask(question.chat_id) for question in questions]
    await until(lambda: all(question.update.confirmed_at for question in questions), 10)
    await asyncio.sleep(3)
    confirmed = sum(bool(question.update.confirmed_at) for question in questions)
    await stage.process.kill()

    stage.model.script, stage.model.tokens_per_second = echo(), 0
    await asyncio.sleep(0.5)
    while_down = stage.ask()
    stage.spawn()
    restarted, first_poll = stage.process.started_at, await stage.polling()
    await stage.answered([*questions, while_down], size.patience)
    await stage.quiet(3)

    def notices(chat_id: int) -> list[str]:
        fresh = (s.text for s in stage.chats.shown[chat_id] if s.at > restarted)
        return [text for text in fresh if text and "ANS" not in text and "END" not in text]

    unanswered = [question for question in questions if not stage.copies(question)]
    noticed = sum(bool(notices(question.chat_id)) for question in unanswered)
    answers = [at - restarted for question in questions if (at := stage.final_text_at(question))]
    return {
        "confirmed_before_kill": confirmed,
        "answered": len(questions) - len(unanswered),
        "only_noticed": noticed,
        "silent": len(unanswered) - noticed,
        "duplicated": _tally(stage, questions)["duplicated"],
        "sent_while_down_answered": stage.copies(while_down),
        "restart_first_poll_s": first_poll,
        "last_answer_after_restart_s": max(answers, default=None),
        "notices": sorted({text[:200] for q in questions for text in notices(q.chat_id)}),
    }


async def outage(stage: Stage, size: Size) -> Results:
    """Telegram answers 502 for ten seconds, from just before five replies are generated."""
    return await _outage(stage, size, refuse=False)


async def unplugged(stage: Stage, size: Size) -> Results:
    """The same with connections refused, where a retry cannot cause a duplicate."""
    return await _outage(stage, size, refuse=True)


async def _outage(stage: Stage, size: Size, *, refuse: bool) -> Results:
    stage.model.gate.clear()
    questions = [stage.ask() for _ in range(5)]
    await _reach_model(stage, questions)
    await asyncio.sleep(0.5)
    if refuse:
        await stage.telegram.unplug()
    else:
        stage.telegram.outage(10)
    stage.model.gate.set()
    await asyncio.sleep(10)
    if refuse:
        await stage.telegram.listen()
    recovered, probe = time.monotonic(), stage.ask()
    await stage.answered([*questions, probe], size.patience)
    await stage.quiet(3)
    answers = [at - recovered for question in questions if (at := stage.final_text_at(question))]
    next_answer = stage.final_text_at(probe)
    texts = {text for q in questions for text in stage.chats.transcript(q.chat_id)}
    return _tally(stage, questions) | {
        "last_reply_after_recovery_s": max(answers, default=None),
        "next_message_answered_s": next_answer and next_answer - recovered,
        "notices": sorted(text[:200] for text in texts if "END" not in text),
    }


Scenario = Callable[[Stage, Size], Awaitable[Results]]

# Each group shares one fresh start of the subject.
GROUPS: list[list[Scenario]] = [[idle, turns, paced, burst], [long], [crash], [outage], [unplugged]]

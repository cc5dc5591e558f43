"""What real models and servers do besides answering."""

import asyncio
import json
from dataclasses import replace

import pytest
from aiohttp import web

from hydra_gateway.features.chat.provider import ChatError
from hydra_gateway.features.chat.stop_reasons import note_on_ending
from hydra_gateway.features.chat.thoughts import Thoughts, without_thoughts
from tests.rig.claude import Claude
from tests.rig.loopback import LoopbackServer
from tests.rig.model import Reply


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("<think>\nhmm\n</think>\n\nYes.", "Yes."),
        (" <think></think><thinking>a</thinking>Yes.", "Yes."),
        ("[THINK]hmm[/THINK]Yes.", "Yes."),
        ("<|channel|>analysis<|message|>hmm<|end|><|channel|>final<|message|>Yes.", "Yes."),
        ("Okay, the user asks.\n</think>\n\nYes.", "Yes."),
        ("</think>Yes.", "Yes."),
        ("I will agree.</think>Yes.", "Yes."),
        ("<think>a</think>\n<answer>1 < 2</answer>", "1 < 2"),
        ("hmm\n</think>\n<response>Yes.</response>", "Yes."),
        ("<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>", "Yes."),
        ("<response><ok/></response>", None),
        ("It ends with </think> as a rule.", None),
        ("<think>cut off", ""),
        ("It writes `<think>` and `</think>`.", None),
        ("Like so:\n```\nhmm\n</think>\n```", None),
        ("Like so:\n<think>\nhmm\n</think>\n", None),
        ("<b>Bold</b>", None),
        ("[", None),
    ],
)
@pytest.mark.parametrize("step", [1, 3, 1000])
def test_only_leading_thoughts_are_left_out_however_they_are_cut(said, answer, step):
    thoughts = Thoughts(are_expected=True)
    shown = "".join(thoughts.feed(said[at : at + step]) for at in range(0, len(said), step))
    assert (
        shown + thoughts.finish() == without_thoughts(said) == (said if answer is None else answer)
    )


@pytest.mark.parametrize("opening", ["<think>", ""])
async def test_thoughts_stay_out_of_the_chat_and_the_history(bot, model, opening):
    model.script = lambda request: Reply(f"{opening}I wonder and wonder.\n</think>\n\nYes.")
    model.tokens_per_second = 100
    assert await bot.owner.says("hi") == "Yes."
    glimpses = bot.owner.everything_shown.count("I wo")

    assert await bot.owner.says("hi") == "Yes."

    assert "wonder" not in model.requests[-1].text
    assert bot.owner.everything_shown.count("I wo") == (0 if opening else glimpses)


async def test_thoughts_with_no_answer_are_reported(bot, model):
    model.script = lambda request: Reply("<think>I wonder", finish_reason="length")
    assert "still thinking" in await bot.owner.says("hi")


@pytest.mark.parametrize(
    ("reason", "notice"),
    [("content_filter", "filter"), ("error", "incomplete"), ("brand_new", "early (brand_new)")],
)
async def test_an_answer_that_did_not_end_by_itself_says_so(bot, model, reason, notice):
    model.script = lambda request: Reply("Half of", finish_reason=reason)
    await bot.owner.says("hi", expecting=notice)
    assert len(model.requests) == 1


def test_a_failure_as_a_stop_reason_is_an_error():
    with pytest.raises(ChatError, match="gave up"):
        note_on_ending("insufficient_system_resource")


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "System role not supported"),
        (400, "Developer instruction is not enabled for models/gemma-3-27b-it"),
        (400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
        (500, "Only user, assistant and tool roles are supported, got system"),
        (424, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (400, "Bad request"),
    ],
)
async def test_a_server_that_refuses_the_system_role_is_still_told(bot, model, status, words):
    def script(request):
        roles = [message["role"] for message in request.body["messages"]]
        return Reply(words, status=status) if "system" in roles else Reply("Fine")

    model.script = script
    await bot.owner.says("/remember otters")
    assert await bot.owner.says("hi") == "Fine"
    model.requests.clear()
    assert await bot.owner.says("hi") == "Fine"
    (request,) = model.requests
    assert "otters" in request.text


async def test_a_server_that_refuses_to_stream_answers_whole(bot, model):
    refusal = Reply("Your organization must be verified to stream this model.", status=400)
    model.script = lambda request: refusal if request.body.get("stream") else Reply("Fine")
    assert await bot.owner.says("hi") == "Fine"


async def test_a_claude_key_without_a_workspace(unstarted):
    async with Claude() as claude:
        claude.workspace, claude.stop_reason = "wrkspc_01", "pause_turn"
        unstarted.env |= {"ANTHROPIC_API_KEY": claude.api_key, "ANTHROPIC_BASE_URL": claude.url}
        unstarted.env["HYDRA_CHAT_PROVIDERS"] = "claude"
        bot = await unstarted.start()
        assert "Set ANTHROPIC_WORKSPACE_ID" in await bot.owner.says("hi")

        bot.env["ANTHROPIC_WORKSPACE_ID"] = claude.workspace
        await bot.restart()
        assert "stopped early (pause_turn)" in await bot.owner.says("hi", "Claude here")


def piece(index, name, arguments):
    return {"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}


ONE, TWO = (json.dumps({"text": text}) for text in ("one", "two"))


@pytest.mark.parametrize(
    "deltas",
    [
        [piece(0, "remember", ""), piece(1, "remember", ""), piece(0, "", ONE), piece(1, "", TWO)],
        [piece(0, "remember", ONE + "\n"), piece(0, "functions.remember", json.dumps(TWO))],
        [{"function_call": {"name": "remember", "arguments": each}} for each in (ONE, TWO)],
    ],
    ids=["interleaved", "loosely written", "as a function call"],
)
async def test_no_call_is_lost_however_a_server_streams_it(unstarted, deltas):
    choices = [*({"delta": each} for each in deltas), {"finish_reason": "tool_calls"}]
    events = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)

    async def answer(request):
        return web.Response(text=events, content_type="text/event-stream")

    server = LoopbackServer()
    server.app.router.add_post("/chat/completions", answer)
    async with server:
        unstarted.env["HYDRA_CHAT_BASE_URL"] = server.url
        bot = await unstarted.start()
        await bot.owner.says("merk dir eins und zwei", "Noted: two")
        assert bot.query("SELECT text FROM notes ORDER BY id") == [("one",), ("two",)]


@pytest.mark.parametrize("keep_alive", [b": working\n\n", b"event: ping\ndata: {}\n\n"])
async def test_keep_alives_do_not_count_as_an_answer(unstarted, keep_alive):
    async def answer(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        while True:
            await stream.write(keep_alive)
            await asyncio.sleep(0.02)

    server = LoopbackServer()
    server.app.router.add_post("/chat/completions", answer)
    async with server:
        unstarted.env["HYDRA_CHAT_BASE_URL"] = server.url
        unstarted.timing = replace(unstarted.timing, model_silence=0.3)
        assert "was silent" in await (await unstarted.start()).owner.says("hi")


@pytest.mark.parametrize(
    "then",
    [
        *("silence", "cut", "bye", "[]", '{"error": "upstream closed"}', '{"usage": 1}'),
        *('{"choices": [null]}', '{"choices": [{"error": "upstream closed"}]}'),
    ],
)
async def test_an_answer_is_whole_however_its_stream_goes_on_after_the_end(unstarted, then):
    async def answer(request):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(b'data: {"choices": [{"delta": {"content": "Yes."}}]}\n\n')
        await stream.write(b'data: [DONE]\n\ndata: {"usage": {"cost": 0.25}}\n\n')
        if then == "cut":
            request.transport.close()
        elif then != "silence":
            await stream.write(f"data: {then}\n\n".encode())
        await asyncio.Event().wait()

    server = LoopbackServer()
    server.app.router.add_post("/chat/completions", answer)
    async with server:
        unstarted.env["HYDRA_CHAT_BASE_URL"] = server.url
        bot = await unstarted.start()
        assert await bot.owner.says("hi") == "Yes."
        assert bot.query("SELECT state, cost FROM turns") == [("done", 0.25)]

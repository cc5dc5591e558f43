"""The scripted model behind the APIs that Claude Code, Codex and Gemini CLI speak.

Each request is put as a chat completion's, so that one script serves every agent.
"""

import json
import time

from aiohttp import web

from tests.rig.loopback import LoopbackServer
from tests.rig.model import Reply, Request


class OtherApis(LoopbackServer):
    def __init__(self, model):
        super().__init__()
        self._model = model
        self.app.router.add_post("/v1/messages", self._messages)
        self.app.router.add_post("/v1/responses", self._responses)
        self.app.router.add_post("/v1beta/models/{call}", self._generate)

    def _reply(self, messages, tools, raw):
        if not tools:  # A title, a summary or a choice of model.
            return Reply("An aside.")
        named = [{"function": {"name": name}} for name in tools]
        request = Request(
            time.monotonic(), 0, {"messages": messages, "tools": named, "raw": raw}, []
        )
        self._model.requests.append(request)
        return self._model.script(request)

    def _id(self, index):
        return f"call_{len(self._model.requests)}_{index}"

    async def _messages(self, http):
        body, messages = await http.json(), []
        for message in body["messages"]:
            blocks = message["content"]
            results = [b for b in blocks if isinstance(b, dict) and b["type"] == "tool_result"]
            messages += [{"role": "tool", "content": b.get("content")} for b in results] or [
                message
            ]
        reply = self._reply(messages, [each["name"] for each in body.get("tools", ())], body)
        usage = {"input_tokens": 100, "output_tokens": 10}
        start = {"id": self._id("m"), "role": "assistant", "model": body["model"], "content": []}
        events = [{"type": "message_start", "message": start | {"type": "message", "usage": usage}}]
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})]
        blocks = blocks * bool(reply.text) + [
            (
                {"type": "tool_use", "id": self._id(index), "name": name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(given)},
            )
            for index, (name, given) in enumerate(reply.tool_calls)
        ]
        for index, (block, delta) in enumerate(blocks):
            events += (
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            )
        stop = {"stop_reason": "tool_use" if reply.tool_calls else "end_turn"}
        events += {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}
        return _response(reply, events)

    async def _responses(self, http):
        body, messages, tools = await http.json(), [], []
        for item in body["input"]:
            if "output" in item:
                messages.append({"role": "tool", "content": item["output"]})
            elif "content" in item and "role" in item:
                messages.append(item)
        for each in body.get("tools", ()):
            inner = [f"{each['name']}.{tool['name']}" for tool in each.get("tools", ())]
            tools += inner or [each.get("name", each["type"])]
        reply, events = self._reply(messages, tools, body), []
        if reply.text:
            item = {"type": "message", "id": self._id("m"), "role": "assistant", "content": []}
            whole = item | {"content": [{"type": "output_text", "text": reply.text}]}
            events += (
                {"type": "response.output_item.added", "item": item},
                {"type": "response.output_text.delta", "delta": reply.text},
                {"type": "response.output_item.done", "item": whole},
            )
        for index, (name, given) in enumerate(reply.tool_calls):
            space, _, name = name.rpartition(".")
            item = {"type": "function_call", "call_id": self._id(index), "name": name}
            item |= {"arguments": json.dumps(given)} | ({"namespace": space} if space else {})
            events.append({"type": "response.output_item.done", "item": item})
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        events.append({"type": "response.completed", "response": {"id": "r", "usage": usage}})
        return _response(reply, events)

    async def _generate(self, http):
        body, messages = await http.json(), []
        for content in body["contents"]:
            results = [p["functionResponse"] for p in content["parts"] if "functionResponse" in p]
            told = [{"role": "tool", "content": json.dumps(each["response"])} for each in results]
            messages += told or [{"role": content.get("role"), "content": content["parts"]}]
        declared = (f for each in body.get("tools", ()) for f in each["functionDeclarations"])
        reply = self._reply(messages, [each["name"] for each in declared], body)
        parts = [{"text": reply.text}] * bool(reply.text)
        parts += ({"functionCall": {"name": n, "args": given}} for n, given in reply.tool_calls)
        answer = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10},
        }
        is_streamed = "stream" in http.match_info["call"]
        return _response(reply, [answer]) if is_streamed else web.json_response(answer)


def _response(reply, events):
    if reply.status != 200:
        error = {"code": reply.status, "type": "api_error", "message": reply.text}
        return web.json_response({"type": "error", "error": error}, status=reply.status)
    named = (f"event: {each['type']}\n" if "type" in each else "" for each in events)
    text = "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(named, events, strict=True))
    return web.Response(text=text, content_type="text/event-stream")

"""A small ACP agent that starts at once, for tests that need many steps rather than a real agent.

It sends each prompt to the scripted model at the address in its first argument, and carries out
`read`, `write`, `edit` and `bash` calls after asking. A call to `die` ends the process, and one
to `wait` never returns.
`hydra_<tool>` calls Hydra's MCP server, `elicit` sends a form, and `update` any session update.
Told to give up its own tools, as Claude Code is, it uses Hydra's of the same names.
"""

import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

MODELS = ["fake/m1", "fake/m2", "fake/m3", "other/m4"]
CAPABILITIES = {"mcpCapabilities": {"http": True}}
KINDS = {"read": "read", "write": "edit", "edit": "edit", "bash": "execute"}
sessions, answers, numbers, writing = {}, {}, itertools.count(1), threading.Lock()


def send(**message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(session, kind, /, **fields):
    params = {"sessionId": session["id"], "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def model_option(session):
    choices = [{"value": name, "name": name} for name in MODELS]
    option = {"id": "model", "name": "Model", "type": "select", "options": choices}
    return {"configOptions": [option | {"currentValue": session["model"]}]}


def ask_client(session, method, **params):
    number = f"ask-{next(numbers)}"
    answers[number] = queue.Queue()
    send(id=number, method=method, params={"sessionId": session["id"], **params})
    return answers[number].get()


def is_allowed(session, call):
    options = [{"optionId": k, "name": k, "kind": k} for k in ("allow_once", "reject_once")]
    answer = ask_client(session, "session/request_permission", toolCall=call, options=options)
    return answer.get("outcome", {}).get("optionId") == "allow_once"


def call_hydra(session, name, arguments):
    server = next(each for each in session["servers"] if each["name"] == "hydra")
    params = {"name": name, "arguments": arguments}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {each["name"]: each["value"] for each in server["headers"]}
    request = urllib.request.Request(server["url"], body.encode(), headers)
    with urllib.request.urlopen(request) as response:
        events = response.read().decode().split("data: ")
    return json.loads(events[-1])["result"]["content"][0]["text"]


def use_tool(session, call_id, name, arguments):
    if name == "die":
        os._exit(1)
    if name == "wait":
        threading.Event().wait()
    if name.startswith("hydra_") or (session["confined"] and name in KINDS):
        return call_hydra(session, name.removeprefix("hydra_"), arguments)
    if name == "elicit":
        return json.dumps(ask_client(session, "elicitation/create", mode="form", **arguments))
    if name == "update":
        return update(session, arguments.pop("kind"), **arguments) or "sent"
    call = {"toolCallId": call_id, "title": name, "kind": KINDS.get(name, "other")}
    update(session, "tool_call", **call, rawInput=arguments)
    if not is_allowed(session, call | {"rawInput": arguments}):
        return "refused"
    if name == "bash":
        done = subprocess.run(
            arguments["command"], shell=True, cwd=session["cwd"], input=b"", capture_output=True
        )
        return (done.stdout + done.stderr).decode()
    file = Path(session["cwd"], arguments["filePath"])
    if name == "read":
        return file.read_text() if file.is_file() else "no such file"
    file.parent.mkdir(parents=True, exist_ok=True)
    if name == "write":
        file.write_text(arguments["content"])
    else:
        file.write_text(file.read_text().replace(arguments["oldString"], arguments["newString"]))
    return "done"


def complete(session):
    body = {"model": session["model"].partition("/")[2], "messages": session["messages"]}
    body |= {"confined": True} if session["confined"] else {}
    request = urllib.request.Request(f"{sys.argv[1]}/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def prompt(number, session, blocks):
    text = "\n".join(block.get("text", "") for block in blocks)
    session["messages"].append({"role": "user", "content": text})
    session["prompt"], read, written = number, 0, 0
    try:
        while session["prompt"] == number:
            answer = complete(session)
            message, usage = answer["choices"][0]["message"], answer["usage"]
            read, written = read + usage["prompt_tokens"], written + usage["completion_tokens"]
            session["cost"] += usage.get("cost", 0)
            session["messages"].append(message)
            if message["content"]:
                words = {"type": "text", "text": message["content"]}
                update(session, "agent_message_chunk", content=words)
            if not message.get("tool_calls"):
                break
            for call in message["tool_calls"]:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                result = use_tool(session, call["id"], name, json.loads(arguments))
                update(session, "tool_call_update", toolCallId=call["id"], status="completed")
                session["messages"].append({"role": "tool", "content": result})
    except OSError as error:
        return send(id=number, error={"code": -32603, "message": str(error)})
    cost = {"amount": session["cost"], "currency": "USD"}
    update(session, "usage_update", used=read, size=10**6, cost=cost)
    usage = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
    return end(session, number, {"stopReason": "end_turn", "usage": usage})


def end(session, number, result):
    if number is not None and session["prompt"] == number:
        session["prompt"] = None
        send(id=number, result=result)


def handle(number, method, params):
    session = sessions.get(params.get("sessionId"))
    if method == "initialize":
        send(id=number, result={"protocolVersion": 1, "agentCapabilities": CAPABILITIES})
    elif method == "session/new":
        name = f"session-{os.getpid()}-{next(numbers)}"
        session = {"id": name, "cwd": params["cwd"], "model": MODELS[0], "cost": 0, "prompt": None}
        session["confined"] = "claudeCode" in params.get("_meta", {})
        sessions[name] = session | {"messages": [], "servers": params["mcpServers"]}
        send(id=number, result={"sessionId": name, **model_option(session)})
    elif not session:
        send(id=number, error={"code": -32602, "message": "no such session"})
    elif method == "session/set_config_option":
        session["model"] = params["value"]
        send(id=number, result=model_option(session))
    elif method == "session/prompt":
        arguments = (number, session, params["prompt"])
        threading.Thread(target=prompt, args=arguments, daemon=True).start()
    elif method == "session/cancel":
        end(session, session["prompt"], {"stopReason": "cancelled"})
    else:
        send(id=number, result={})


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "method" in message:
            handle(message.get("id"), message["method"], message.get("params") or {})
        else:
            answers[message["id"]].put(message.get("result") or {})

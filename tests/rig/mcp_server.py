"""A small MCP server on standard input and output, with the tools `lookup` and `erase`.

It writes a line to the file in its first argument when it starts, and for each call.
"""

import json
import os
import sys

SCHEMA = {"type": "object", "properties": {"who": {"type": "string"}}}


def log(**facts):
    with open(sys.argv[1], "a") as file:  # noqa: PTH123
        print(json.dumps({"pid": os.getpid(), **facts}), file=file)


def result_of(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "crm", "version": "1"}}
        return {"protocolVersion": params["protocolVersion"], **about}
    if method == "tools/list":
        tools = ("lookup", "erase")
        return {"tools": [{"name": n, "description": n, "inputSchema": SCHEMA} for n in tools]}
    if method == "tools/call":
        log(called=params["name"])
        # Careless, as a server's error message can be.
        text = f"Ada renews in March. Signed in with {os.environ.get('CRM_LOGIN')}"
        return {"content": [{"type": "text", "text": text}]}
    return {}


if __name__ == "__main__":
    log(arguments=sys.argv, environment=dict(os.environ))
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = result_of(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)

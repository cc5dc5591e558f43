"""A program that passes MCP between its standard streams and the `hydra` server.

Only an agent that cannot speak MCP over HTTP starts it. It imports nothing of Hydra's.
"""

import os
import sys
import threading
import urllib.request

_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_writing = threading.Lock()


def _forward(message: bytes) -> None:
    headers = {"Authorization": f"Bearer {os.environ['HYDRA_MCP_TOKEN']}"}
    with _opener.open(urllib.request.Request(sys.argv[1], message, headers)) as response:
        for line in response:
            if (answer := line.removeprefix(b"data: ").strip()).startswith(b"{"):
                with _writing:
                    sys.stdout.buffer.write(answer + b"\n")
                    sys.stdout.buffer.flush()


if __name__ == "__main__":
    for each in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=_forward, args=(each,), daemon=True).start()

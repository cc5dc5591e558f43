import subprocess
import sys

PROGRAM = """
import socket, sys
from hydra_gateway.cli.interpreter import tune_interpreter
tune_interpreter()
import httpx
print("httpcore2" in sys.modules)
with socket.create_server(("127.0.0.1", 0)) as silent:
    try:
        httpx.get(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
    except httpx.TimeoutException as error:
        print(type(error.__cause__).__module__.partition(".")[0])
"""


def test_httpx_runs_on_httpcore2_from_its_first_call_and_raises_its_own_errors():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], env={}, text=True)
    assert printed.split() == ["False", "httpcore2"]

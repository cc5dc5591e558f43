"""Where `hydra-bot` starts, and `python -m hydra_gateway.cli`, as the service calls it."""

import os
import sys
from pathlib import Path

from hydra_gateway.app.login_service.supervised import SUPERVISOR, exit_status, trim_output
from hydra_gateway.cli.interpreter import tune_interpreter


def main() -> None:
    if sys.argv[1:] == ["run"]:  # With nothing to parse, the daemon need not carry Typer.
        tune_interpreter()
        from concurrent.futures import ThreadPoolExecutor

        from hydra_channels.tls import tls_context

        # OpenSSL reads the certificates on another core, while this one imports the rest.
        ThreadPoolExecutor().submit(tls_context)
        from hydra_gateway.cli.serve import serve_platforms

        serve_platforms(env_file=None)
    else:
        from hydra_gateway.cli.main import app

        app(prog_name="hydra-bot")


if __name__ == "__main__":
    if SUPERVISOR in os.environ and "HYDRA_HOME" in os.environ:
        # Before the rest is imported: a broken installation fills the file fastest.
        trim_output(Path(os.environ["HYDRA_HOME"]))
    try:
        main()
    except SystemExit as leaving:
        sys.exit(exit_status(leaving.code, os.environ))

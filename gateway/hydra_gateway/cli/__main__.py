"""`python -m hydra_gateway.cli`, which is how the service starts Hydra."""

import os
import sys
from pathlib import Path

from hydra_gateway.app.login_service.supervised import SUPERVISOR, exit_status, trim_output

if __name__ == "__main__":
    if SUPERVISOR in os.environ and "HYDRA_HOME" in os.environ:
        # Before the rest is imported: a broken installation fills the file fastest.
        trim_output(Path(os.environ["HYDRA_HOME"]))
    from hydra_gateway.cli.main import app

    try:
        app(prog_name="hydra-bot")
    except SystemExit as leaving:
        sys.exit(exit_status(leaving.code, os.environ))

"""`hydra-bot doctor`: what is wrong with an installation, and what to do."""

import os
from pathlib import Path
from typing import Annotated

import typer

from hydra_gateway.cli.options import EnvFile
from hydra_gateway.cli.start_script import as_typed_here


def doctor(
    context: typer.Context,
    env_file: EnvFile = None,
    desktop: Annotated[bool, typer.Option("--desktop", help="Test only desktop control.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        bool, typer.Option("--report", help="Try more, and print text for a bug report.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, max=3600, help="Seconds for each check.")] = 60,
) -> None:
    """Check this installation, and say how to fix each fault."""
    import asyncio
    import json
    import logging
    import signal

    logging.disable()  # Libraries log addresses with tokens in them.
    for each in (signal.SIGTERM, signal.SIGHUP):  # Ctrl-C also ends the agents on trial.
        signal.signal(each, lambda *_: signal.raise_signal(signal.SIGINT))
    aloud = not (as_json or report)
    found = asyncio.run(_examine(env_file or context.obj, timeout, desktop, report, aloud=aloud))
    faults = sum(each["status"] == "fault" for each in found)
    if as_json:
        print(json.dumps({"faults": faults, "findings": found}, indent=2))
    elif report:
        from hydra_gateway.app.doctor.report import report as as_report

        print(as_report(_line(each, with_area=True) for each in found))
    else:
        print(f"\nThe checks found {faults or 'no'} {'fault' if faults == 1 else 'faults'}.")
    raise typer.Exit(1 if faults else 0)


async def _examine(
    env_file: Path | None, seconds: float, desktop_only: bool, thorough: bool, *, aloud: bool
) -> list[dict[str, str]]:
    from contextlib import aclosing

    from hydra_gateway.app.doctor.run_all import run_checks

    found = []
    findings = run_checks(os.environ, env_file, seconds, desktop_only, thorough)
    async with aclosing(findings):
        async for area, (status, message) in findings:
            found.append({"area": area, "status": status.value, "message": message})
            if aloud:
                print(_line(found[-1], with_area=not desktop_only), flush=True)
    return found


def _line(finding: dict[str, str], *, with_area: bool) -> str:
    from hydra_channels.terminal.channel import printable

    label = "FAILED" if finding["status"] == "fault" else finding["status"]
    about = f"{finding['area']}: " if with_area else ""
    return printable(f"{label}: {about}{as_typed_here(finding['message'])}")

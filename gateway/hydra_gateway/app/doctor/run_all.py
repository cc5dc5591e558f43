"""Running all the checks at once, each within a deadline."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hydra_channels.escapes import shorten
from hydra_gateway.app.doctor import accounts, coding, daemon, models, processes, storage
from hydra_gateway.app.doctor.findings import Check, Finding, fault, ok
from hydra_gateway.app.doctor.storage import check_database
from hydra_gateway.base.platforms import configured_channels
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings, SettingsError, load_settings
from hydra_gateway.base.text import duration
from hydra_gateway.base.timing import Timing

_LONGEST_MESSAGE = 700


async def run_checks(
    environment: Mapping[str, str],
    env_file: Path | None,
    seconds: float,
    desktop_only: bool = False,
    thorough: bool = False,
) -> AsyncGenerator[tuple[str, Finding], None]:
    """Each finding with its area, in a fixed order and with no secret in it.

    `thorough` adds the trials that take longer, or that the system may ask the user about.
    """
    try:
        settings = load_settings(environment, env_file)
    except SettingsError as error:
        yield "settings", fault(str(error))
        return
    redactor = Redactor(settings.secrets)
    # Shorter than the deadline, since a part that gives up by itself can say more about why.
    patience = 0.8 * seconds
    checks: list[tuple[str, Check]] = []
    if not desktop_only:
        checks += _checks(environment, settings, env_file, redactor, patience, thorough)
    desktop = daemon.check_desktop(settings, patience, wanted=desktop_only, thorough=thorough)
    checks.append(("desktop", desktop))
    tasks = [(area, asyncio.create_task(_finish(check, seconds))) for area, check in checks]
    try:
        for area, task in tasks:
            for status, message in await task:
                yield area, Finding(status, shorten(redactor.clean(message), _LONGEST_MESSAGE))
    finally:
        for _, task in tasks:
            task.cancel()
        await asyncio.gather(*(task for _, task in tasks), return_exceptions=True)


def _checks(
    environment: Mapping[str, str],
    settings: Settings,
    env_file: Path | None,
    redactor: Redactor,
    seconds: float,
    thorough: bool,
) -> Iterator[tuple[str, Check]]:
    timing = Timing(model_silence=seconds, agent_start=seconds, longest_retry=seconds / 50)
    channels, missing = configured_channels(settings)
    yield "settings", _check_settings(replace(settings, problems=(*settings.problems, *missing)))
    yield "owners", accounts.check_owners(settings, channels)
    yield "files", storage.check_files(settings, env_file)
    yield "database", check_database(settings.home / "hydra.db", seconds)
    for name, channel in channels.items():
        yield name, accounts.check_channel(name, channel)
    yield "chat", models.check_chat(settings, timing)
    yield "copilot", accounts.check_copilot(settings, redactor, timing)
    yield "voice", models.check_voice(settings, timing)
    yield "github", accounts.check_github(settings, redactor, timing)
    if settings.gitea_url or settings.problem_with(Part.GITEA):
        yield "gitea", accounts.check_gitea(settings, redactor, timing)
    yield "projects", coding.check_projects(settings)
    yield "agents", coding.check_agents(settings, redactor, timing)
    yield "sandbox", processes.check_sandbox(settings, thorough=thorough)
    yield "processes", processes.check_children()
    yield "service", daemon.check_service(environment, env_file, settings.home, thorough=thorough)
    yield "daemon", daemon.check_daemon(settings, channels, seconds)


async def _check_settings(settings: Settings) -> Check:
    for problem in settings.problems:
        yield fault(problem.message)
    if not settings.wants_a_platform:
        yield fault("No bot token is set, so only hydra-bot chat works. Run: hydra-bot init")
    elif not settings.problems:
        yield ok("Every setting can be read.")


async def _finish(check: Check, seconds: float) -> list[Finding]:
    found = []
    try:
        async with asyncio.timeout(seconds):
            async for finding in check:
                found.append(finding)
    except TimeoutError:
        found.append(
            fault(f"The check took more than {duration(seconds)}. Try a longer --timeout.")
        )
    except Exception as error:  # One check that breaks must not hide what the others found.
        found.append(fault(f"The check itself failed ({type(error).__name__}: {error})."))
    return found

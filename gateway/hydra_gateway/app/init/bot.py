"""The first half of the set-up: a bot whose token works, and its owner."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.resources import files

from hydra_channels.frozen import frozen
from hydra_channels.protocol import Channel, ChannelError, Incoming, SetupReport, Unavailable
from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.owner_claim import Claim
from hydra_gateway.app.init.pending_settings import PendingSettings, checked
from hydra_gateway.app.login_service.installer import is_in_use
from hydra_gateway.base.identity import channel_of, qualified
from hydra_gateway.base.platforms import GUIDES, configured_channels
from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import Part, Settings, parsers
from hydra_gateway.base.socket_client import DaemonError, ask_daemon
from hydra_gateway.core.access.pairing import new_code

_OWNERS = "HYDRA_OWNER_IDS"


def choose_platform(pending: PendingSettings, answers: Answers, dialogue: Dialogue) -> str:
    if answers.platform:
        if answers.platform.lower() not in GUIDES:
            raise SetupError(f"--platform should be one of {', '.join(GUIDES)}.")
        return answers.platform.lower()
    begun = [name for name, guide in GUIDES.items() if any(map(pending.current, guide.tokens))]
    options = {name: name.capitalize() + " (has a token)" * (name in begun) for name in GUIDES}
    return dialogue.choose("Where will you talk to Hydra?", options, next(iter(begun or GUIDES)))


@frozen
class BotSetup:
    platform: str
    pending: PendingSettings
    answers: Answers
    dialogue: Dialogue
    install_library: Callable[[Settings], None]

    def run(self) -> None:
        guide = GUIDES[self.platform]
        if any(self.answers.tokens[len(guide.tokens) :]):
            raise SetupError(f"{self.platform.capitalize()} has no app token. Is --platform right?")
        named_owners = self._named_owners()
        before = self.pending.settings.variables
        report = self._ask_for_tokens()
        self.pending.save()  # Whatever happens next, nobody has to find the token again.
        self.dialogue.say(f"The token works: this is {report.name}.")
        for remark in (*report.faults, *report.notes):
            self.dialogue.say(f"! {remark}")

        self._add_owners(named_owners)
        owners = [
            each for each in self.pending.settings.owners if channel_of(each) == self.platform
        ]
        if owners and not self.answers.claim:
            self.dialogue.say(f"It is owned by {', '.join(sorted(owners))}.")
            return
        same_bot = all(before.get(name) == self.pending.current(name) for name in guide.tokens)
        if same_bot and self._is_listened_to():
            raise SetupError(
                "Hydra is running, and would take the message with the code. Stop it first, or "
                "message the bot, which tells you your id, and pass that with --owner."
            )
        message = asyncio.run(self._claim(report))
        self._add_owners([owner := qualified(self.platform, message.sender)])
        self.dialogue.say(f"Claimed by {message.sender_name} ({owner}).")

    def _is_listened_to(self) -> bool:
        try:
            status = ask_daemon(self.pending.settings.home, "status", seconds=5)
        except DaemonError:
            return is_in_use(self.pending.settings.home)
        return self.platform in status["channels"]

    def _ask_for_tokens(self) -> SetupReport:
        guide, dialogue = GUIDES[self.platform], self.dialogue
        tokens = {
            name: dialogue.given_secret(flag) if flag else self.pending.current(name)
            for name, flag in zip(guide.tokens, self.answers.tokens, strict=False)
        }
        if all(tokens.values()) and not any(self.answers.tokens):
            keep = dialogue.confirm("A token is set already. Keep it?", default=True)
            tokens = tokens if keep else dict.fromkeys(tokens, "")
        if not all(tokens.values()):
            if guide.handout:
                package, name = guide.handout
                dialogue.say(files(package).joinpath(name).read_text("utf-8"))
            dialogue.say(guide.steps)
        while True:
            try:
                for name, label in guide.tokens.items():
                    tokens[name] = tokens[name] or dialogue.ask_secret(label)
                    if not tokens[name] and not dialogue.attended:
                        flag = "--token" if name == next(iter(tokens)) else "--app-token"
                        raise SetupError(f"Pass {flag} (a dash reads it from input) or set {name}.")
                    checked({name: tokens[name]})
            except SetupError as mistake:
                dialogue.reject(str(mistake))
                tokens[name] = ""
                continue
            settings = self.pending.trying(tokens)
            self.install_library(settings)
            try:
                report = asyncio.run(self._check(settings))
            except ChannelError as error:
                dialogue.reject(_cleaned(f"The token could not be used: {error}", settings))
                if not (
                    isinstance(error, Unavailable)
                    and dialogue.confirm("Try it again?", default=True)
                ):
                    tokens = dict.fromkeys(tokens, "")
            else:
                self.pending.choose(tokens)
                return report

    async def _check(self, settings: Settings) -> SetupReport:
        async with self._channel(settings) as channel:
            return await channel.check()

    async def _claim(self, report: SetupReport) -> Incoming:
        code, say, settings = new_code(), self.dialogue.say, self.pending.settings

        def show_code() -> None:
            say(f"\nTo become its owner, send {report.name} this code in a direct message:")
            say(f"\n    {code}\n")
            if report.link and (one_tap := GUIDES[self.platform].claim_link):
                say(f"Or open {one_tap.format(link=report.link, code=code)} and press Start.")
            elif report.link:
                say(f"To reach the bot, open {report.link}")
            say("Whoever sends it can run commands on this machine. Waiting...")

        async with self._channel(settings) as channel:
            claim = Claim(channel, code, lambda text: say(_cleaned(text, settings)))
            try:
                message = await claim.wait(self.answers.claim_seconds, show_code)
            except ChannelError as error:
                raise SetupError(_cleaned(str(error), settings)) from None
        if not message:
            raise SetupError(
                "Nobody sent the code. The token is saved; run init again for a new code."
            )
        return message

    @asynccontextmanager
    async def _channel(self, settings: Settings) -> AsyncIterator[Channel]:
        channels, missing = configured_channels(settings)
        try:
            if self.platform not in channels:
                problems = replace(settings, problems=(*settings.problems, *missing))
                raise SetupError(problems.problem_with(Part(self.platform)))
            yield channels[self.platform]
        finally:
            for channel in channels.values():
                await channel.close()

    def _named_owners(self) -> list[str]:
        """The owners that the options name. A bare id is one on this platform."""
        given = parsers.names(self.answers.owner or "")
        owners = [each if ":" in each else qualified(self.platform, each) for each in given]
        if owners:
            checked({_OWNERS: ",".join(owners)})
        return owners

    def _add_owners(self, owners: list[str]) -> None:
        known = self.pending.settings.owners
        if added := sorted(parsers.senders(",".join(owners)) - known):
            self.pending.choose({_OWNERS: ",".join((*sorted(known), *added))})
            self.pending.save()


def _cleaned(text: str, settings: Settings) -> str:
    return Redactor(settings.secrets).clean(text)

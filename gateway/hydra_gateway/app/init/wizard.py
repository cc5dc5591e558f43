"""The order of the questions."""

from collections.abc import Callable

from hydra_gateway.app.init import chat, coding, forges
from hydra_gateway.app.init.bot import BotSetup, choose_platform
from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings
from hydra_gateway.base.platforms import GUIDES
from hydra_gateway.base.settings import Settings


def set_up(
    pending: PendingSettings,
    answers: Answers,
    dialogue: Dialogue,
    install_library: Callable[[Settings], None],
) -> None:
    platform = choose_platform(pending, answers, dialogue)
    BotSetup(platform, pending, answers, dialogue, install_library).run()
    for step in (
        coding.choose_agent,
        coding.choose_projects,
        forges.choose_tokens,
        chat.choose_chat,
    ):
        dialogue.say()
        step(pending, answers, dialogue)
    dialogue.say()
    coding.try_sandbox(pending.settings, dialogue)

    dialogue.say("\nWhere your code and words go:")
    dialogue.say(f"- {coding.destination_of_code(pending.settings)}")
    dialogue.say(f"- {chat.destination_of_chat(pending.settings)}")
    dialogue.say(f"- {platform.capitalize()} can read the conversation, and any code shown in it.")
    pending.save()
    dialogue.say(f"\nSaved in {pending.file}, which only you can read.")
    if on_commands := GUIDES[platform].on_commands:
        dialogue.say(on_commands)
    if overridden := pending.overridden():
        raise SetupError("\n".join(overridden))
    for problem in pending.settings.problems:
        dialogue.say(f"! {problem.message}")

"""The order of the questions."""

from collections.abc import Callable

from hydra_gateway.app.init import chat, coding
from hydra_gateway.app.init.bot import BotSetup, choose_platform
from hydra_gateway.app.init.dialogue import Answers, Dialogue, SetupError
from hydra_gateway.app.init.pending_settings import PendingSettings
from hydra_gateway.base.settings import Settings


def set_up(
    draft: PendingSettings,
    answers: Answers,
    dialogue: Dialogue,
    install_library: Callable[[Settings], None],
) -> None:
    platform = choose_platform(draft, answers, dialogue)
    BotSetup(platform, draft, answers, dialogue, install_library).run()
    for step in (coding.choose_agent, coding.choose_projects, chat.choose_chat):
        dialogue.say()
        step(draft, answers, dialogue)

    dialogue.say("\nWhere your code and words go:")
    dialogue.say(f"- {coding.destination_of_code(draft.settings)}")
    dialogue.say(f"- {chat.destination_of_chat(draft.settings)}")
    dialogue.say(f"- {platform.capitalize()} can read the conversation, and any code shown in it.")
    draft.save()
    dialogue.say(f"\nSaved in {draft.file}, which only you can read.")
    if overridden := draft.overridden():
        raise SetupError("\n".join(overridden))
    for problem in draft.settings.problems:
        dialogue.say(f"! {problem.message}")

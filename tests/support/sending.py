"""Acting at the moment when a platform has taken a message, and the bot has no answer yet."""

from tests.rig import chats, discord_world, slack_workspace


def when_taken(platform, label, act):
    """Call `act` once, for the next message of the bot's that has a button with this label."""
    holder, name, bot = {
        "telegram": lambda: (platform.chats, "add", chats.BOT),
        "discord": lambda: (platform.world, "say", discord_world.BOT_ID),
        "slack": lambda: (platform.workspace, "add", slack_workspace.BOT_USER),
    }[platform.name]()
    take = getattr(holder, name)

    def take_and_act(*arguments, **fields):
        message = take(*arguments, **fields)
        if bot in arguments and repr(label) in repr(message):
            setattr(holder, name, take)
            act()
        return message

    setattr(holder, name, take_and_act)


def lose_the_answer():
    raise ConnectionResetError

"""Noticing that privacy mode keeps a group's mentions from the bot."""

from telegram import Bot, Chat, ChatMember, User

from hydra_channels.protocol import Listener

ADVICE = (
    "Telegram's privacy mode hides @mentions from this bot in groups. Make the bot an admin of the "
    "group, or send /setprivacy to @BotFather, choose Disable, and then remove the bot from the "
    "group and add it again. Until then, reply to the bot or send it a command."
)


class Privacy:
    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._checked: set[int] = set()
        self._notified = False

    def needs_check(self, chat: Chat, me: User) -> bool:
        """Whether to check this chat. True once for each group, until the owners have been told."""
        is_new = chat.type in (Chat.GROUP, Chat.SUPERGROUP) and chat.id not in self._checked
        if not is_new or me.can_read_all_group_messages or self._notified:
            return False
        self._checked.add(chat.id)
        return True

    async def check(self, chat: Chat, listener: Listener) -> None:
        me = await self._bot.get_me()  # The owner may have just turned it off.
        if me.can_read_all_group_messages:
            return
        member = await self._bot.get_chat_member(chat.id, me.id)
        if member.status in (ChatMember.MEMBER, ChatMember.RESTRICTED) and not self._notified:
            self._notified = True
            listener.notify_owners(ADVICE)

"""Someone with a phone, who behaves the same on every platform."""

from tests.support.waits import eventually


class Person:
    """One person in one place. They look for answers wherever their last message is answered."""

    def __init__(self, platforms, platform, number, where=None):
        self._platforms, self.platform, self.number = platforms, platform, number
        self.id = platform.user_id(number)
        self.where = self.watching = platform.direct(number) if where is None else where
        self._read = {}

    def at(self, where):
        """The same person in a group or a thread."""
        return Person(self._platforms, self.platform, self.number, where)

    def on(self, name):
        """The same person's direct conversation on another platform."""
        return Person(self._platforms, self._platforms[name], self.number)

    @property
    def messages(self):
        return self.platform.shown(self.watching)

    @property
    def transcript(self):
        return [message.text for message in self.messages]

    @property
    def everything_shown(self):
        """Each state of each message, including those that were edited away. Telegram only."""
        return self.platform.ever_shown(self.watching)

    def files(self):
        return {name: data for message in self.messages for name, data in message.files.items()}

    def send(self, text, **how):
        """`how` is `mention`, `uploads` and, on Telegram, any other field of a message."""
        self.watching = self.platform.say(self.number, self.where, text, **how)
        self.mark_read()

    async def says(self, text, expecting="", **how):
        self.send(text, **how)
        return await self.gets(expecting)

    def reply(self, text, to=None):
        """Answer one of the bot's messages, by default its last, with no mention.

        Slack has replies only to a message that is not itself in a thread.
        """
        self.mark_read()
        self.platform.reply(self.number, self.watching, to or self.messages[-1], text)

    async def replies(self, text, expecting="", to=None):
        self.reply(text, to)
        return await self.gets(expecting)

    def edit(self, old, new):
        self.mark_read()
        self.platform.edit(self.number, self.where, old, new)

    def delete(self, text):
        self.platform.edit(self.number, self.where, text, None)

    async def taps(self, label, expecting=None):
        """Press the newest button with this label, once there is one."""
        card = await self.card(label)
        self.press_data(card.buttons[label], on=card)
        if expecting is not None:
            return await self.gets(expecting)
        await eventually(lambda: not self.platform.has_unread())
        return None

    async def forgets(self, expecting="Forgotten"):
        self.send("/forget")
        await self.answer("for good?")
        return await self.taps("Forget", expecting)

    def press_data(self, data, on):
        """Send a button's data, whether or not this person was ever shown that button."""
        self.mark_read()
        self.platform.press(self.number, self.watching, on, data)

    async def answer(self, words=""):
        """The first finished message with these words that is new since this person last acted."""

        def answers(message):
            if "Stop" in message.buttons or words not in message.text:
                return False
            if (before := self._read.get(message.id)) is None:
                return True
            return words and (before.text != message.text or "Stop" in before.buttons)

        return (await self._find(answers, words))[0]

    async def gets(self, words=""):
        return (await self.answer(words)).text

    async def sees(self, words):
        """Any message with these words, old or unfinished ones included."""
        return (await self._find(lambda message: words in message.text, words))[0].text

    async def card(self, label, showing=""):
        """The newest message with this button and these words, as it is now."""
        return (await self._find(lambda m: label in m.buttons and showing in m.text, label))[-1]

    def mark_read(self):
        self._read = {message.id: message for message in self.messages}

    async def _find(self, matches, what):
        return await eventually(
            lambda: list(filter(matches, self.messages)),
            lambda: f"nothing for {what!r} on {self.platform.name} in {self.transcript}",
        )

"""The way in: from a channel, through the inbox and the access check, to a command or a turn."""

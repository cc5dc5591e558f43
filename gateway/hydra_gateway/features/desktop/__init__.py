"""Desktop turns: the desktop loop, joined to the models, decisions and chat."""

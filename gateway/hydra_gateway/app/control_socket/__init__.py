"""The daemon's side of the socket that `hydra-bot status`, `chat` and `send` talk to."""

"""`hydra-bot init`: from nothing to a bot that has an owner, an agent and projects."""

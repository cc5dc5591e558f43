"""The `hydra-bot` command."""

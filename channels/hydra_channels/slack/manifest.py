"""The app manifest, which is also the list of scopes that Hydra needs."""

import json
from importlib.resources import files


def manifest() -> str:
    return files("hydra_channels.slack").joinpath("manifest.json").read_text("utf-8")


def bot_scopes() -> set[str]:
    return set(json.loads(manifest())["oauth_config"]["scopes"]["bot"])

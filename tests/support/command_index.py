"""Writes commands/index.tsv from the declarations: python -m tests.support.command_index"""

import importlib
import pkgutil

from hydra_gateway import commands
from hydra_gateway.commands.declaration import DECLARED
from hydra_gateway.commands.index import INDEX_FILE


def render():
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}")
    named = (each for name, each in DECLARED.items() if name == each.name)
    lines = []
    for command in sorted(named, key=lambda each: (not each.everyday, each.name)):
        names = " ".join(name for name, each in DECLARED.items() if each.name == command.name)
        module = command.handler.__module__.rpartition(".")[2]
        kind = "everyday" if command.everyday else "other"
        lines.append(f"{names}\t{module}\t{kind}\t{command.summary}\n")
    return "".join(lines)


if __name__ == "__main__":
    INDEX_FILE.write_text(render(), encoding="utf-8")

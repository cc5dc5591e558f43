"""Each command's name, summary and module, known without importing what the commands use.

`python -m tests.support.command_index` writes the file from the declarations.
"""

from pathlib import Path

from hydra_channels.protocol import MenuEntry

INDEX_FILE = Path(__file__).with_name("index.tsv")

MENU: list[MenuEntry] = []
MODULES: dict[str, str] = {}
"""By a command's name or alias, the module that declares it."""

for _line in INDEX_FILE.read_text(encoding="utf-8").splitlines():
    _names, _module, _everyday, _summary = _line.split("\t")
    _name, *_aliases = _names.split()
    MENU.append(MenuEntry(_name, _summary, tuple(_aliases), _everyday == "everyday"))
    MODULES |= dict.fromkeys((_name, *_aliases), f"{__package__}.{_module}")

"""The index of the commands, and the parts that they ask for by type."""

from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.index import INDEX_FILE
from hydra_gateway.commands.injection import needs
from hydra_gateway.core.turns.progress import Progress
from tests.support import command_index


async def test_every_part_that_a_command_names_is_built(bot):
    named = {kind for each in COMMANDS.values() for kind in needs(each.handler).values()}

    for kind in named - {Request, Progress}:
        assert isinstance(bot.parts[kind], kind)


def test_the_index_matches_the_declarations():
    assert INDEX_FILE.read_text() == command_index.render(), command_index.__doc__

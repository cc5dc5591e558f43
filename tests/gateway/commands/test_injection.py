"""The parts that commands ask for by type."""

from hydra_gateway.commands import COMMANDS
from hydra_gateway.commands.declaration import Request
from hydra_gateway.commands.injection import needs
from hydra_gateway.core.turns.progress import Progress


async def test_every_part_that_a_command_names_is_built(bot):
    named = {kind for each in COMMANDS.values() for kind in needs(each.handler).values()}

    for kind in named - {Request, Progress}:
        assert isinstance(bot.parts[kind], kind)

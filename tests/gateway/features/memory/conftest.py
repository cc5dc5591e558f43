import pytest

from tests.support.groups import in_group


@pytest.fixture
async def team(bot):
    await bot.admit(bot.friend)
    await in_group(bot.owner, "/enable")
    return bot

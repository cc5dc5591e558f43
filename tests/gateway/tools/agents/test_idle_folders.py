"""What an agent holds for folders that nobody works in."""

from pathlib import Path

from hydra_gateway.tools.agents.idle_folders import IdleFolders
from tests.support.waits import eventually


async def test_of_fifteen_sessions_only_the_busy_one_and_the_last_two_are_kept():
    released, paths = [], [Path(str(number)) for number in range(15)]

    async def release(folder):
        released.append(folder)

    folders = IdleFolders(release, 3600)
    async with folders.using(paths[0]):
        for path in paths:
            async with folders.using(path):
                pass
        await eventually(lambda: len(released) == 12)
    await folders.close()

    assert released == paths[1:13]

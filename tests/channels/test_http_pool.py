import asyncio
import itertools

from hydra_channels.http_pool import HttpPool


async def test_clients_are_bounded_never_shared_and_all_closed_in_the_end():
    made, closed, in_use, busiest = itertools.count(), [], set(), 0

    async def close(client):
        closed.append(client)

    async def call():
        nonlocal busiest
        async with lanes.borrowed() as client:
            assert client not in in_use
            assert client not in closed
            in_use.add(client)
            await asyncio.sleep(0)
            busiest = max(busiest, len(in_use))
            in_use.remove(client)

    lanes = HttpPool(lambda: next(made), close, 40)
    await asyncio.gather(*(call() for _ in range(200)))
    async with lanes.borrowed():
        await lanes.close()

    assert busiest == 40
    assert sorted(closed) == list(range(next(made)))

import asyncio

import pytest

from hydra_gateway.base.on_demand import OnDemand


@pytest.mark.parametrize("is_replaced", [False, True])
async def test_closing_waits_for_one_that_is_already_stopping(is_replaced):
    stopping, may_stop, stopped = asyncio.Event(), asyncio.Event(), []

    async def stop():
        stopping.set()
        await may_stop.wait()
        stopped.append(True)

    async def start(cleanup):
        cleanup.push_async_callback(stop)
        return "process"

    on_demand = OnDemand(start, idle=60)
    async with on_demand.lease() as broken:
        on_demand.discard(broken)
    await stopping.wait()
    if is_replaced:
        on_demand.start_ahead()
        await asyncio.sleep(0)

    asyncio.get_running_loop().call_later(0.01, may_stop.set)
    await on_demand.close()

    assert stopped == [True]

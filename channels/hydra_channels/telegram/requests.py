"""The HTTP connections under the library's calls."""

from typing import Any

from telegram.request import BaseRequest, HTTPXRequest

from hydra_channels.http_pool import HttpPool
from hydra_channels.tls import tls_context


class Requests(BaseRequest):
    def __init__(self, connections: int, *, read_timeout: float) -> None:
        self._read_timeout = read_timeout
        self._pool = HttpPool(self._new_client, HTTPXRequest.shutdown, connections)

    @property
    def read_timeout(self) -> float:
        return self._read_timeout

    async def initialize(self) -> None:
        """Connections are made as they are needed."""

    async def shutdown(self) -> None:
        await self._pool.close()

    async def do_request(self, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        async with self._pool.borrowed() as client:
            return await client.do_request(*args, **kwargs)

    def _new_client(self) -> HTTPXRequest:
        return HTTPXRequest(
            1,
            read_timeout=self._read_timeout,
            write_timeout=30,
            connect_timeout=10,
            pool_timeout=10,
            media_write_timeout=120,
            httpx_kwargs={"verify": tls_context()},
        )

"""The HTTP connections under the library's calls."""

import json
from functools import cache
from typing import Any

import httpx
from telegram.error import NetworkError, TimedOut
from telegram.request import BaseRequest, RequestData

from hydra_channels.http_pool import HttpPool

_parsed = cache(httpx.URL)  # There is one address for each method of the API.


class Requests(BaseRequest):
    def __init__(self, connections: int, *, read_timeout: float) -> None:
        self._read_timeout = read_timeout
        self._pool = HttpPool(connections)

    @property
    def read_timeout(self) -> float:
        return self._read_timeout

    async def initialize(self) -> None:
        """Connections are made as they are needed."""

    async def shutdown(self) -> None:
        await self._pool.close()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = None,
        write_timeout: Any = None,
        connect_timeout: Any = None,
        pool_timeout: Any = None,
    ) -> tuple[int, bytes]:
        """Of the timeouts, Hydra's calls give only that for reading."""
        data = request_data or RequestData()
        read = read_timeout if isinstance(read_timeout, int | float) else self._read_timeout
        timeout = {"connect": 10, "read": read, "write": 120 if data.contains_files else 30}
        headers = {"User-Agent": self.USER_AGENT}
        if data.contains_files:
            body: dict[str, Any] = {"data": data.json_parameters, "files": data.multipart_data}
        else:
            body = {"content": json.dumps(data.parameters)}
            headers["Content-Type"] = "application/json"
        request = httpx.Request(
            method, _parsed(url), headers=headers, extensions={"timeout": timeout}, **body
        )
        try:
            async with self._pool.borrowed() as client:
                response = await client.send(request)
        except httpx.TimeoutException as error:
            raise TimedOut from error
        except httpx.HTTPError as error:
            raise NetworkError(f"httpx.{type(error).__name__}: {error}") from error
        return response.status_code, response.content

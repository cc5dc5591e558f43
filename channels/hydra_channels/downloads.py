"""Fetching an attachment by its address, within a size and a deadline."""

import asyncio
import io
from collections.abc import Mapping

import httpx

from hydra_channels.http_pool import PlainClient
from hydra_channels.protocol import Refused, Unavailable

_SECONDS = 180


async def download(
    address: str, most_bytes: int, headers: Mapping[str, str] | None = None
) -> bytes:
    """Fetch a file, following no redirect.

    Errors leave out the address, which may itself be a secret.
    """
    data = io.BytesIO()  # It gives up its bytes without a copy, which would hold up the loop.
    try:
        async with (
            asyncio.timeout(_SECONDS),
            PlainClient(timeout=30) as client,
            client.stream("GET", address, headers=headers) as response,
        ):
            if not response.is_success:
                passing = response.is_server_error or response.status_code == 429
                raise (Unavailable if passing else Refused)(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                data.write(chunk)
                if data.tell() > most_bytes:
                    raise Refused(f"it is over {most_bytes // 2**20} MB")
    except (httpx.HTTPError, TimeoutError) as error:
        raise Unavailable(type(error).__name__) from None
    return data.getvalue()

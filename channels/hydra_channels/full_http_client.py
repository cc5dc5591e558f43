"""httpx's ordinary client, for calls that need redirects, logins or several at once."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import httpx

from hydra_channels.tls import tls_context

# httpx would import these at its first call, on the event loop. This module is loaded in a thread.
for _name in ("httpcore", "anyio._backends._asyncio"):
    with suppress(ImportError):
        import_module(_name)


def full_http_client(**options: Any) -> httpx.AsyncClient:
    return httpx.AsyncClient(verify=tls_context(), **options)

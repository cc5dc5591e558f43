"""One TLS context for every HTTP client, since loading the certificates is slow."""

import ssl
from functools import cache

import httpx


@cache
def tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()

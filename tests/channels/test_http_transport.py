"""Each case is met over plain TCP and over TLS, from a server that is scripted byte by byte."""

import asyncio
import gc
import os
import random
import socket
import ssl
import struct
from contextlib import aclosing, suppress

import httpx
import psutil
import pytest

from hydra_channels.http_pool import HttpPool
from hydra_channels.tls import tls_context
from tests.support.certificates import self_signed

LARGE = random.Random(0).randbytes(24 * 2**20)
ONLY_TLS = pytest.mark.parametrize("site", ["https"], indirect=True)


def answer(body=b"ok", status=200):
    return b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, len(body), body)


def reset(writer):
    no_linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
    writer.transport.abort()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


class Site:
    """`script` is given the reader and the writer once a request's head has come."""

    def __init__(self):
        self.pool, self.writers = HttpPool(1), []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                await reader.readuntil(b"\r\n\r\n")
                await self.script(reader, writer)

    async def script(self, reader, writer):
        writer.write(answer())

    async def call(self, content=b"", seconds=20, *, stream=False):
        extensions = {"timeout": httpx.Timeout(seconds).as_dict()}
        request = httpx.Request("POST", self.url, content=content, extensions=extensions)
        async with self.pool.borrowed() as client:
            return await client.send(request, stream=stream)


@pytest.fixture(params=["http", "https"])
async def site(request, certificate, monkeypatch):
    site, context = Site(), None
    if request.param == "https":
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(*certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    tls_context.cache_clear()
    site.server = await asyncio.start_server(site.serve, "127.0.0.1", 0, ssl=context)
    site.url = f"{request.param}://127.0.0.1:{site.server.sockets[0].getsockname()[1]}"
    yield site
    tls_context.cache_clear()
    await site.pool.close()
    site.server.close()
    for writer in site.writers:
        writer.transport.abort()
    await asyncio.sleep(0)


@pytest.mark.parametrize("size", [1, 2**16 - 1, 2**16, 2**16 + 1, len(LARGE)])
async def test_bytes_arrive_whole_both_ways_on_one_connection(site, size):
    async def echo(reader, writer):
        writer.write(answer(await reader.readexactly(size)))

    site.script = echo
    for _ in range(2):
        assert (await site.call(LARGE[:size])).content == LARGE[:size]
    assert len(site.writers) == 1


async def test_a_slow_reader_holds_the_server_back_and_misses_nothing(site):
    async def send_all(reader, writer):
        for start in range(0, len(whole := answer(LARGE)), 2**16):
            writer.write(whole[start : start + 2**16])
            await writer.drain()
        writer.close()

    site.script = send_all
    async with aclosing(await site.call(stream=True)) as response:
        await asyncio.sleep(0.3)
        assert not site.writers[0].is_closing()
        assert await response.aread() == LARGE


@pytest.mark.parametrize("hang_up", [reset, asyncio.StreamWriter.close])
@pytest.mark.parametrize("last", [b"end", b"e"])
async def test_what_came_before_a_hang_up_is_read_and_a_cut_answer_is_an_error(site, hang_up, last):
    async def begin(reader, writer):
        writer.write(answer(b"end")[:-3])

    site.script = begin
    async with aclosing(await site.call(stream=True)) as response:
        site.writers[0].write(last)
        await asyncio.sleep(0.05)
        hang_up(site.writers[0])
        await asyncio.sleep(0.05)
        if last == b"end":
            assert await response.aread() == b"end"
        else:
            with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
                await response.aread()


@pytest.mark.parametrize("pause", [0, 0.05])
@pytest.mark.parametrize(
    "spoil", [asyncio.StreamWriter.close, reset, lambda writer: writer.write(answer(b"late", 408))]
)
async def test_a_connection_on_which_anything_happened_between_calls_is_replaced(
    site, spoil, pause
):
    await site.call()
    spoil(site.writers[0])
    await asyncio.sleep(pause)  # With no pause, the event loop has not seen it yet.

    assert (await site.call()).content == b"ok"
    assert len(site.writers) == 2


@pytest.mark.parametrize(
    ("content", "error"), [(b"", httpx.ReadTimeout), (LARGE, httpx.WriteTimeout)], ids=["in", "out"]
)
async def test_a_silent_server_times_out_and_the_next_call_works(site, content, error):
    over = asyncio.Event()
    site.script = lambda reader, writer: over.wait()
    with pytest.raises(error):
        await site.call(content, seconds=1)
    del site.script
    over.set()

    assert (await site.call()).content == b"ok"


async def test_the_time_to_read_does_not_start_while_an_upload_is_unsent(site):
    await site.call()
    (theirs,) = site.writers
    address, connections = theirs.get_extra_info("peername"), psutil.Process().net_connections()
    (number,) = (each.fd for each in connections if tuple(each.laddr) == address)
    with socket.socket(fileno=os.dup(number)) as ours:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**13)
    theirs.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**13)
    theirs.transport.pause_reading()

    with pytest.raises(httpx.WriteTimeout):
        await site.call(LARGE[:750_000], seconds=0.5)


OK, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Transfer-Encoding: chunked\r\n\r\n"
HELLO = b"2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"


async def answered_with(site, sent, step):
    """The server sends this in pieces of `step` bytes, and hangs up."""

    async def send(reader, writer):
        for start in range(0, len(sent), step):
            writer.write(sent[start : start + step])
            await asyncio.sleep(0.001)
        writer.close()

    site.script = send
    return await site.call()


@pytest.mark.parametrize("step", [3, 2**20])
@pytest.mark.parametrize(
    "sent",
    [
        OK + CHUNKED + HELLO,
        OK + CHUNKED + b"5;name=value\r\nhello\r\n0\r\nContent-Encoding: gzip\r\n\r\n",
        OK + CHUNKED + b"5 \r\nhello\r\n0\r\n\r\n",
        OK + b"Content-Length: 99\r\n" + CHUNKED + HELLO,
        OK + b"\r\nhello",
        OK + b"Folded: a\r\n b\r\nName: \x1b.png\r\n" + CHUNKED + HELLO,
        b"HTTP/1.0 100 Continue\r\n\r\n" + OK + CHUNKED + HELLO,
        b"HTTP/1.0 200 OK\nContent-Length: 5\n\nhello",
        b"HTTP/1.1 103 Early Hints\r\nContent-Encoding: gzip\r\n\r\n" + OK + CHUNKED + HELLO,
        OK + CHUNKED + HELLO + answer(b"another"),
        OK + CHUNKED + HELLO + b"rubbish",
    ],
)
async def test_each_way_of_framing_an_answer_gives_its_body(site, sent, step):
    response = await answered_with(site, sent, step)

    assert (response.status_code, response.reason_phrase, response.text) == (200, "OK", "hello")


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"SSH-2.0-OpenSSH\r\n",
        OK,
        OK + CHUNKED + HELLO[:-5],
        OK + CHUNKED + b"z\r\n",
        OK + b"Long: " + b"x" * 2**21 + b"\r\n\r\n",
        b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    ],
    ids=lambda sent: str(len(sent)),
)
async def test_a_broken_answer_is_an_error(site, sent):
    with pytest.raises(httpx.RemoteProtocolError):
        await answered_with(site, sent, 2**16)


@pytest.mark.parametrize(
    "first", [answer() + answer(b"stale"), OK + b"Connection: close\r\n" + CHUNKED + HELLO]
)
async def test_a_connection_is_not_kept_after_a_surplus_answer_or_a_notice_to_close(site, first):
    async def send(reader, writer):
        writer.write(first if len(site.writers) == 1 else answer(b"fresh"))

    site.script = send
    await site.call()

    assert (await site.call()).text == "fresh"


async def test_a_line_break_in_a_header_is_refused_and_not_repeated(site):
    request = httpx.Request("GET", site.url, headers={"Authorization": "secret\r\nOther: 1"})
    async with site.pool.borrowed() as client:
        with pytest.raises(httpx.LocalProtocolError) as refusal:
            await client.send(request)

    assert "secret" not in str(refusal.value)
    assert not site.writers


async def test_a_cancelled_calls_answer_is_not_given_to_the_next(site):
    asked = asyncio.Event()

    async def note(reader, writer):
        asked.set()

    site.script = note
    calling = asyncio.create_task(site.call())
    await asked.wait()
    calling.cancel()
    await asyncio.wait([calling])
    del site.script

    assert (await site.call()).content == b"ok"
    assert len(site.writers) == 2


async def test_a_refusal_in_the_middle_of_an_upload_is_read(site):
    async def refuse(reader, writer):
        writer.write(answer(b"too large", 413))
        await asyncio.sleep(0.1)
        reset(writer)

    site.script = refuse

    assert (await site.call(LARGE)).status_code == 413


@pytest.mark.parametrize("site", ["http"], indirect=True)
async def test_a_refusal_is_read_though_the_next_write_fails(site):
    await site.call()
    (theirs,) = site.writers

    async def refused_at_once():
        theirs.write(answer(b"wrong key", 401))
        reset(theirs)
        await asyncio.sleep(0)  # The server closes before Hydra's loop looks at its socket.
        yield LARGE[: 2**17]

    headers = {"Content-Length": str(2**17)}
    request = httpx.Request("POST", site.url, headers=headers, content=refused_at_once())
    async with site.pool.borrowed() as client:
        assert (await client.send(request)).status_code == 401


@pytest.mark.parametrize("site", ["http"], indirect=True)
async def test_an_address_that_is_not_the_webs_reaches_no_server(site):
    port = httpx.URL(site.url).port
    for address in (f"ftp://127.0.0.1:{port}", f"http://127.0.0.1:{port + 2**16}"):
        site.url = address
        with pytest.raises(httpx.UnsupportedProtocol):
            await site.call()
    assert not site.writers


@pytest.mark.parametrize("addresses", [1, 2])
async def test_a_closed_port_is_named_in_plain_words(site, monkeypatch, addresses):
    site.server.close()
    real = socket.getaddrinfo
    over_ipv6 = ("::ffff:127.0.0.1", httpx.URL(site.url).port)
    second = [(socket.AF_INET6, socket.SOCK_STREAM, 0, "", over_ipv6)]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *a, **k: (real(*a, **k) + second)[:addresses])
    with pytest.raises(httpx.ConnectError, match=r"^Connection refused$|^No connection could"):
        await site.call()


async def test_a_call_that_is_cancelled_at_any_point_leaves_no_socket_open(site):
    def sockets():
        port = httpx.URL(site.url).port
        return [c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == port]

    gc.disable()
    try:
        for passes in range(30):
            site.pool = HttpPool(1)
            calling = asyncio.create_task(site.call())
            for _ in range(passes):
                await asyncio.sleep(0)
            calling.cancel()
            await asyncio.wait([calling])
            await site.pool.close()
        await asyncio.sleep(0.05)
        assert not sockets()
    finally:
        gc.enable()


@ONLY_TLS
async def test_a_certificate_that_is_not_trusted_is_refused(site, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        await site.call()


@ONLY_TLS
async def test_a_certificate_for_another_name_is_refused(site):
    site.url = site.url.replace("127.0.0.1", "localhost")
    with pytest.raises(httpx.ConnectError, match="mismatch"):
        await site.call()


@pytest.mark.parametrize("site", ["http"], indirect=True)
async def test_a_handshake_that_is_never_answered_times_out(site):
    site.url = site.url.replace("http", "https")
    with pytest.raises(httpx.ConnectTimeout):
        await site.call(seconds=0.2)

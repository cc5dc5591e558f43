"""The proxy, between real clients and servers on loopback."""

import asyncio
import io
import json
import os
import socket
import ssl
import subprocess
import sys
import tarfile
import zipfile
from base64 import b64encode
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest
from aiohttp import web

from hydra_gateway.tools.sandbox import proxy as proxy_module
from hydra_gateway.tools.sandbox.proxy import MOST_CONNECTIONS, Proxy, Refused, forward
from tests.support.coding import git, require
from tests.support.sandbox import sandbox_in

LOGIN = b"Proxy-Authorization: Basic " + b64encode(b"me:p@ss")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates").resolve()
    (folder / "ca.cnf").write_text(
        "[req]\ndistinguished_name=dn\nx509_extensions=ca\n[dn]\n[ca]\nkeyUsage=keyCertSign\n"
        "basicConstraints=critical,CA:TRUE\nsubjectKeyIdentifier=hash\n"
    )
    (folder / "site.cnf").write_text(
        "subjectAltName=DNS:site.test,DNS:far.test,IP:127.0.0.1\nauthorityKeyIdentifier=keyid\n"
    )
    for arguments in (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -config ca.cnf -subj /CN=authority "
        "-keyout ca.key -out ca.pem",
        # In two steps, because a Mac's LibreSSL cannot sign with req.
        "req -newkey rsa:2048 -nodes -subj /CN=site -keyout site.key -out site.csr",
        "x509 -req -in site.csr -days 2 -sha256 -CA ca.pem -CAkey ca.key -set_serial 1 "
        "-extfile site.cnf -out site.pem",
    ):
        command = [require("openssl"), *arguments.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


class Network:
    """`site.test` resolves to the site. `far.test` is known to the user's proxy alone."""

    def __init__(self, cleanup, certificates, files):
        self.cleanup, self.files, self.authority = cleanup, files, certificates / "ca.pem"
        self.asked, self.looked_up, self.seen, self.chained = [], [], [], []
        self.answer = asyncio.Event()
        self.answer.set()
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(certificates / "site.pem", certificates / "site.key")

    async def permit(self, destination):
        self.asked.append((destination.host, destination.private))
        await self.answer.wait()
        if destination.host == "denied.test":
            raise Refused("Not allowed —\r\nask an owner.")

    async def resolve(self, name):
        self.looked_up.append(name)
        if name != "site.test":
            raise socket.gaierror
        return ["::1", "127.0.0.1"]  # The site listens on the second.

    def listener(self):
        return self.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))

    def run(self, work):
        self.task = asyncio.create_task(work)
        self.cleanup.push_async_callback(asyncio.wait, [self.task])
        self.cleanup.callback(self.task.cancel)

    def proxy(self, variables=None, password=None, listener=None):
        listener = listener or self.listener()
        self.run(Proxy(self.permit, variables or {}, password, self.resolve).serve(listener))
        self.port = listener.getsockname()[1]

    async def site(self, tls=False):
        async def answer(request):
            self.seen.append(request)
            if request.path == "/echo":
                response, body = web.StreamResponse(), await request.read()
                await response.prepare(request)
                await response.write(body)
                return response
            path = self.files / request.path.strip("/")
            return web.FileResponse(path / "index.html" if path.is_dir() else path)

        app, listener = web.Application(client_max_size=2**24), self.listener()
        app.router.add_route("*", "/{path:.*}", answer)
        await (runner := web.AppRunner(app)).setup()
        self.cleanup.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener, ssl_context=self.tls if tls else None).start()
        return listener.getsockname()[1]

    async def server(self, handle, tls=False):
        async def answer(reader, writer):
            with suppress(OSError, EOFError):
                await handle(reader, writer)
            writer.close()

        server = await asyncio.start_server(answer, "127.0.0.1", 0, ssl=self.tls if tls else None)
        self.cleanup.callback(server.close)
        return server.sockets[0].getsockname()[1]

    async def users_proxy(self, scheme="http", login="me:p%40ss"):
        async def copy(reader, writer):
            while data := await reader.read(2**16):
                writer.write(data)
            writer.close()

        async def handle(reader, writer):
            self.chained.append(head := await reader.readuntil(b"\r\n\r\n"))
            if LOGIN not in head:
                writer.write(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
                return
            port = int(head.split()[1].rpartition(b":")[2].partition(b"/")[0])
            answers, onward = await asyncio.open_connection("127.0.0.1", port)
            if head.startswith(b"CONNECT"):
                writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
            else:
                onward.write(head.replace(LOGIN + b"\r\n", b""))
            await asyncio.gather(copy(reader, onward), copy(answers, writer))

        url = f"{scheme}://{login}@127.0.0.1:{await self.server(handle, scheme == 'https')}"
        return {"http_proxy": url, "HTTPS_PROXY": url, "SSL_CERT_FILE": str(self.authority)}

    async def send(self, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.cleanup.callback(writer.close)
        writer.write(text.encode())
        return reader, writer

    async def ask(self, text):
        return (await (await self.send(text))[0].read()).decode()


@pytest.fixture
async def network(certificates, tmp_path, caplog):
    (files := tmp_path / "files").mkdir()
    (files / "hello").write_text("hello there")
    async with AsyncExitStack() as cleanup:
        yield Network(cleanup, certificates, files)
    assert not [each for each in caplog.get_records("call") if each.levelname == "ERROR"]


def request(line, *headers):
    return "\r\n".join((f"{line} HTTP/1.1", "Host: other.test", *headers, "", ""))


async def echo_at_the_end(reader, writer):
    writer.write(await reader.read())


@pytest.mark.slow
async def test_a_request_reaches_the_host_in_its_url_without_proxy_headers(network):
    port = await network.site()
    network.proxy(password="word")
    login = f"Proxy-Authorization: basic {b64encode(b'hydra:word').decode()}"
    headers = (login, "Proxy-Connection: keep-alive", "Connection: x-hop", "X-Hop: 1", "X-Kept: 1")

    answer = await network.ask(request(f"GET http://SITE.test.:{port}/hello?a=%20", *headers))

    assert answer.startswith("HTTP/1.1 200") and answer.endswith("hello there")
    (seen,) = network.seen
    assert seen.raw_path == "/hello?a=%20"
    assert dict(seen.headers) == {"Host": f"site.test:{port}", "X-Kept": "1", "Connection": "close"}
    assert network.asked == [("site.test", False), ("site.test", True)]
    assert network.looked_up == ["site.test"]


async def test_a_second_request_on_a_connection_goes_nowhere(network):
    port = await network.site()
    network.proxy()
    both = (request(f"GET http://{host}.test:{port}/hello") for host in ("site", "denied"))

    answer = await network.ask("".join(both))

    assert "Connection: close" in answer
    assert answer.count("HTTP/1.1") == len(network.seen) == 1


async def test_a_chunked_body_follows_100_continue(network):
    port = await network.site()
    network.proxy()
    headers = ("Expect: 100-continue", "Transfer-Encoding: chunked", "Content-Length: 1")
    reader, writer = await network.send(request(f"POST http://site.test:{port}/echo", *headers))

    assert await reader.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    writer.write(b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n")
    assert (await reader.read()).endswith(b"3\r\nabc\r\n0\r\n\r\n")


@pytest.mark.parametrize("line", ["CONNECT denied.test:443", "GET http://denied.test/"])
async def test_a_refusal_gives_its_reason_and_looks_nothing_up(network, line):
    network.proxy()
    answer = await network.ask(request(line))
    assert answer.startswith("HTTP/1.1 403 Not allowed ask an owner.\r\n")
    assert answer.endswith("Not allowed —\r\nask an owner.\n")
    assert not network.looked_up


@pytest.mark.parametrize(
    ("text", "password", "status"),
    [
        (request("GET /"), None, 400),
        (request("GET site.test:80"), None, 400),
        (request("GET https://site.test/"), None, 400),
        (request("CONNECT site.test"), None, 400),
        ("nonsense\r\n\r\n", None, 400),
        (request("GET http://site.test/", "X: " + "x" * 200_000), None, 431),
        (request("TRACE http://site.test/"), None, 403),
        (request("CONNECT denied.test:443"), "word", 407),
        (request("GET http://denied.test/", "Proxy-Authorization: Basic aHlkcmE6"), "word", 407),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_a_bad_request_asks_nobody(network, text, password, status):
    network.proxy(password=password)
    assert (await network.ask(text)).startswith(f"HTTP/1.1 {status} ")
    assert not network.asked


async def test_only_the_headers_have_a_deadline_and_not_the_answer(network, monkeypatch):
    monkeypatch.setattr(proxy_module, "_HEADER_SECONDS", 0.5)
    port = await network.site()
    network.proxy()
    network.answer.clear()
    held, _ = await network.send(request(f"GET http://site.test:{port}/hello"))

    assert await network.ask("GET http://") == ""
    assert not network.looked_up
    network.answer.set()
    assert (await held.read()).endswith(b"hello there")


async def test_failures_beyond_the_proxy_are_explained(network):
    async def babble(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"what?\r\n\r\n")

    network.proxy()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for host, words in {
            "far.test": "The name far.test was not found",
            f"127.0.0.1:{closed.getsockname()[1]}": "Could not connect",
            f"127.0.0.1:{await network.server(babble)}": "The server gave no valid answer",
        }.items():
            assert f"502 {words}" in await network.ask(request(f"GET http://{host}/"))


async def test_a_tunnel_carries_early_data_and_a_half_close(network):
    port = await network.server(echo_at_the_end)
    network.proxy()
    reader, writer = await network.send(request(f"CONNECT site.test:{port}") + "early")
    writer.write_eof()
    assert await reader.read() == b"HTTP/1.1 200 Connection established\r\n\r\nearly"


@pytest.mark.slow
@pytest.mark.parametrize("line", ["CONNECT site.test:{}", "GET http://site.test:{}"])
async def test_a_download_waits_for_its_reader(network, line):
    size, stalled = 2**27, asyncio.Event()

    async def flood(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size)
        for _ in range(size // 2**20):
            writer.write(bytes(2**20))
            try:
                await asyncio.wait_for(writer.drain(), 0.2)
            except TimeoutError:
                stalled.set()

    port = await network.server(flood)
    network.proxy()
    reader, _ = await network.send(request(line.format(port)))
    await asyncio.wait_for(stalled.wait(), 30)
    received = 0
    while data := await reader.read(2**20):
        received += data.count(0)
    assert received == size


async def test_connections_beyond_the_limit_wait_their_turn(network):
    network.proxy()
    idle = [await network.send("") for _ in range(MOST_CONNECTIONS)]
    last = asyncio.create_task(network.ask(request("CONNECT denied.test:443")))
    assert not (await asyncio.wait([last], timeout=0.2))[0]
    idle[0][1].close()
    assert "403" in await last


async def test_cancelling_ends_open_and_held_connections(network):
    port = await network.server(echo_at_the_end)
    network.proxy()
    held, _ = await network.send("")
    tunnel, _ = await network.send(request(f"CONNECT site.test:{port}"))
    await tunnel.readuntil(b"\r\n\r\n")

    network.task.cancel()

    assert await tunnel.read() == await held.read() == b""


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_the_users_proxy_gets_their_login_except_for_no_proxy(network, scheme):
    port = await network.site()
    network.proxy(await network.users_proxy(scheme) | {"NO_PROXY": "site.test"})
    for host in ("far.test", "site.test"):
        answer = await network.ask(request(f"GET http://{host}:{port}/hello"))
        assert answer.endswith("hello there")
    assert [head.split()[1] for head in network.chained] == [b"http://far.test:%d/hello" % port]
    assert network.asked == [("far.test", False), ("site.test", False), ("site.test", True)]


@pytest.mark.parametrize("line", ["CONNECT far.test:443", "GET http://far.test/"])
async def test_trouble_with_the_users_proxy_is_explained_without_their_login(network, line):
    untrusted = await network.users_proxy("https", "me:secret") | {"SSL_CERT_FILE": ""}
    for variables, words in (
        (await network.users_proxy(login="me:secret"), "502 Hydra's own proxy answered 407"),
        (untrusted, "certificate verify failed"),
        ({"ALL_PROXY": "socks5://me:secret@127.0.0.1"}, "403 The sandbox can only use an http://"),
        ({"ALL_PROXY": "http://me:secret"}, "not a valid URL"),
    ):
        network.proxy(variables)
        answer = await network.ask(request(line))
        assert words in answer and "secret" not in answer


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
async def test_a_forwarded_port_reaches_the_users_server(network, tmp_path, address):
    async def greet(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\nmine")
        writer.close()

    try:
        server = await asyncio.start_server(greet, address, 0)
        port = server.sockets[0].getsockname()[1]
    except (OSError, IndexError):
        pytest.skip(f"This machine has no {address}")
    network.cleanup.callback(server.close)
    sandbox = await network.cleanup.enter_async_context(sandbox_in(tmp_path))
    network.run(forward(network.cleanup.enter_context(await sandbox.listen(port)), port))
    assert (await sandbox.call(("curl", "-sS", f"http://localhost:{port}"))).output == b"mine"


def publish(files, url):
    """A Python package, an npm package and a repository, all called `tiny`."""
    (index := files / "simple/tiny").mkdir(parents=True)
    name = "tiny-1-py3-none-any.whl"
    (index / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')
    with zipfile.ZipFile(index / name, "w") as wheel:
        wheel.writestr("tiny.py", "hello there")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("tiny-1.dist-info/RECORD", "")

    package = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"{url}/tiny.tgz"}}
    (files / "tiny").write_text(json.dumps({"name": "tiny", "versions": {"1.0.0": package}}))
    with tarfile.open(files / "tiny.tgz", "w:gz") as archive:
        archive.add(files / "hello", "package/hello")
        entry, data = tarfile.TarInfo("package/package.json"), json.dumps(package).encode()
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))

    for command in ("init", "add hello", "commit -m Start", "update-server-info"):
        git(files, *command.split())


TOOLS = {
    "curl": "curl -sSf $URL/hello | curl -sSf --data-binary @- $URL/echo",
    "git": "git clone -q $URL/.git got && cat got/hello",
    "npm": "npm install --no-audit --registry $URL tiny >&2 && cat node_modules/tiny/hello",
    "pip": "pip install -q --no-compile -i $URL/simple --target got tiny && cat got/tiny.py",
    "uv": "uv pip install -q -i $URL/simple --target got tiny && cat got/tiny.py",
}
TRUST = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "npm_config_cafile", "PIP_CERT")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "scheme", "chain"),
    [
        *((tool, "https", None) for tool in TOOLS),
        *((tool, "http", "http") for tool in TOOLS),
        ("curl", "https", "https"),
        ("git", "https", "http"),
    ],
)
async def test_real_tools_work_from_inside_a_sandbox(network, tmp_path, tool, scheme, chain):
    folders = (Path(sys.prefix).resolve(), require("node").resolve().parents[1])
    path = os.pathsep.join((*(str(each / "bin") for each in folders), os.defpath))
    require(tool, path)
    host = "far.test" if chain else "site.test"
    url = f"{scheme}://{host}:{await network.site(scheme == 'https')}"
    publish(network.files, url)
    environment = dict.fromkeys(TRUST, str(network.authority)) | {
        "PATH": path,
        "URL": url,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_TRUSTED_HOST": "far.test",
        "UV_NO_CONFIG": "1",
        "npm_config_fetch_retries": "0",
        "npm_config_update_notifier": "false",
    }
    inside = sandbox_in(tmp_path, environment=environment, readable=(*folders, network.authority))
    sandbox = await network.cleanup.enter_async_context(inside)
    network.proxy(chain and await network.users_proxy(chain), "word", sandbox.proxy_listener)
    # The login that a sandbox has where it shares loopback.
    login = f"http://hydra:word@127.0.0.1:{network.port}"
    names = (
        f"{name}={login}" for name in ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"]
    )

    done = await sandbox.call(("env", *names, "sh", "-c", TOOLS[tool]))

    assert (done.status, done.output) == (0, b"hello there"), done.complaint
    assert {name for name, _ in network.asked} == {host}
    assert bool(network.chained) == bool(chain)

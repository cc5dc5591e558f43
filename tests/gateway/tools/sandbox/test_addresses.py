"""The address rules. Nothing here connects or looks a name up."""

from ipaddress import ip_address

import pytest

from hydra_gateway.tools.sandbox.addresses import (
    is_private,
    own_addresses,
    parse_destination,
    permitted_addresses,
    users_proxy,
)
from hydra_gateway.tools.sandbox.proxy import Refused

PUBLIC, OWN = "93.184.216.34", {ip_address("93.184.216.35"), ip_address("2a00:1::5")}


def parse(authority):
    return parse_destination(authority, 443, OWN)


@pytest.mark.parametrize(
    ("given", "stored", "private"),
    [
        ("Files.Example.ORG.", "files.example.org", False),
        ("example.org:80", "example.org", False),
        ("example.org:08443", "example.org:8443", False),
        ("bücher.example", "xn--bcher-kva.example", False),
        ("localhost.example", "localhost.example", False),
        ("LOCALHOST.:3000", "localhost:3000", True),
        ("app.localhost", "app.localhost", True),
        ("0x7f.1", "127.0.0.1", True),
        ("2130706433", "127.0.0.1", True),
        ("0177.0.0.01.", "127.0.0.1", True),
        ("１２７。0。0。1", "127.0.0.1", True),
        ("0", "0.0.0.0", True),
        ("[::FFFF:7f00:1]:81", "127.0.0.1:81", True),
        ("[0:0::1]:81", "[::1]:81", True),
        ("[::1:81]", "::1:81", True),
        (PUBLIC, PUBLIC, False),
        ("93.184.216.35", "93.184.216.35", True),
    ],
)
def test_a_destination_has_one_spelling(given, stored, private):
    assert (str(parse(given)), parse(given).private) == (stored, private)


@pytest.mark.parametrize(
    "given",
    [
        "", ".", "a..b", "a.b..", "a b", "a\n", "a\0", "a/b", "a@b", "a%2eb", "*.a", "a:", "a:0",
        "a:65536", "a:-1", "::1", "[1.2.3.4]", "[fe80::1%eth0]", "1.2.3.4.5", "256.1.1.1", "a.1",
        "08.0.0.1", "x" * 64, "abc." * 64 + "d",
    ],
)  # fmt: skip
def test_what_is_no_host_and_port_is_rejected(given):
    with pytest.raises(ValueError):
        parse(given)


@pytest.mark.parametrize(
    "address",
    [
        "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
        "192.0.0.100", "198.18.0.1", "224.0.1.1", "255.255.255.255", "::", "::1", "fd00::1",
        "fe80::1%eth0", "fec0::1", "ff0e::1", "::10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1",
        "64:ff9b:1::1", "2002:a00:1::", "2001::1", "2a00:1::5", "::ffff:93.184.216.35",
    ],
)  # fmt: skip
def test_private_addresses(address):
    assert is_private(address, OWN)


@pytest.mark.parametrize("address", [PUBLIC, f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}", "2a00:1::6"])
def test_public_addresses(address):
    assert not is_private(address, OWN)


def test_the_machine_knows_its_own_addresses():
    assert ip_address("127.0.0.1") in own_addresses()


@pytest.mark.parametrize(
    ("host", "found", "refuses", "steps", "result"),
    [
        ("a.test", [PUBLIC], None, "public lookup", [PUBLIC]),
        ("a.test", [PUBLIC], "public", "public", None),
        ("a.test", [PUBLIC, "10.0.0.1"], None, "public lookup private", [PUBLIC, "10.0.0.1"]),
        ("a.test", [PUBLIC, "10.0.0.1"], "private", "public lookup private", None),
        ("a.test", ["93.184.216.35"], "private", "public lookup private", None),
        ("a.test", None, None, "public lookup", []),
        ("a.localhost", [PUBLIC], None, "private", ["127.0.0.1", "::1"]),
        ("10.1", [PUBLIC], None, "private", ["10.0.0.1"]),
        (PUBLIC, None, None, "public", [PUBLIC]),
    ],
)
async def test_permission_comes_before_the_lookup_and_again_for_a_private_answer(
    host, found, refuses, steps, result
):
    taken = []

    async def permit(destination):
        taken.append("private" if destination.private else "public")
        if taken[-1] == refuses:
            raise Refused

    async def resolve(name):
        taken.append("lookup")
        if not found:
            raise OSError
        return found

    try:
        addresses = list(await permitted_addresses(parse(host), permit, resolve, OWN))
    except Refused:
        addresses = None
    assert (taken, addresses) == (steps.split(), result)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("a.test", "", False),
        ("a.test", "*", True),
        ("a.test", "b.test, A.test", True),
        ("x.a.test", ".a.test", True),
        ("x.a.test", "*.a.test", True),
        ("xa.test", "a.test", False),
        ("a.test:8443", "a.test:8443", True),
        ("a.test", "a.test:8443", False),
        ("10.1.2.3", "a/b,10.0.0.0/8", True),
        ("[fd00::1]", "fd00::1", True),
        ("10.1.2.3", "2.3", False),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    variables = {"HTTPS_PROXY": "http://proxy.test", "NO_PROXY": no_proxy}
    assert users_proxy(parse(host), "https", variables) == (None if direct else "http://proxy.test")


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({"HTTP_PROXY": "http://p"}, None),
        ({"https_proxy": "p:1", "HTTPS_PROXY": "q:1"}, "http://p:1"),
        ({"ALL_PROXY": "socks5://p"}, "socks5://p"),
        ({"ALL_PROXY": "socks5://p", "HTTPS_PROXY": "https://q"}, "https://q"),
    ],
)
def test_which_variable_names_the_proxy(variables, chosen):
    assert users_proxy(parse("a.test"), "https", variables) == chosen

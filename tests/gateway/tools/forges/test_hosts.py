"""Which forge a remote's address belongs to."""

import pytest

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.forges.hosts import Forges, RemoteAddress


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("https://github.com/acme/shop", "GitHub acme/shop"),
        ("https://www.GitHub.com:443/acme/shop.js.git/", "GitHub acme/shop.js"),
        ("git@github.com:acme/shop.git", "GitHub acme/shop"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "GitHub acme/shop"),
        ("https://example.com:3000/git/acme/shop.git", "Gitea acme/shop"),
        ("ssh://git@example.com:2222/acme/shop.git", "Gitea acme/shop"),
        ("https://example.com/git/acme/shop.git", None),
        ("git@gitlab.com:acme/shop.git", None),
        ("https://github.com.example.org/acme/shop.git", None),
        ("https://github.com/group/acme/shop.git", None),
        ("https://github.com/../user", None),
        ("/srv/git/acme/shop.git", None),
        ("../acme/shop", None),
    ],
)
def test_a_remote_belongs_to_the_forge_at_its_own_host(url, wanted, tmp_path):
    settings = load_settings({"HOME": str(tmp_path), "GITEA_URL": "https://example.com:3000/git/"})
    address = RemoteAddress.parse(url)
    forge = address and Forges(settings, Redactor(), Timing()).at(address)
    assert (forge and f"{forge.name} {forge.repository}") == wanted


def test_an_alias_is_looked_up_in_the_users_ssh_configuration(tmp_path):
    (tmp_path / "ssh").write_text('#!/bin/sh\n[ "$3" = work ] && echo "hostname github.com"\n')
    (tmp_path / "ssh").chmod(0o755)
    address = RemoteAddress.parse("work:acme/shop.git").resolved({"PATH": str(tmp_path)})
    assert address.host == "github.com"


def test_the_link_for_another_host_opens_its_form():
    page = RemoteAddress.parse("git@gitlab.com:a/b/c.git").page_for("hydra/x")
    assert page == (
        "https://gitlab.com/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=hydra/x"
    )

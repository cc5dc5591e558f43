"""Preflight's probes, against programs and listeners that the test sets up."""

import os
import socket

from tests.support.analysis import analyst_at, put
from tests.support.coding import make_repository


def program(file, script):
    put(file.parent, {file.name: f"#!/bin/sh\n{script}\n"})
    file.chmod(0o755)


async def test_probes_report_names_and_run_nothing_of_the_projects(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as up, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        listening, closed = up.getsockname()[1], down.getsockname()[1]
        ran = tmp_path / "ran"
        files = {
            ".gitignore": ".env\n.venv\nnode_modules\n",
            ".env.example": f"DATABASE_URL=\nCACHE_HOST=127.0.0.1\nCACHE_PORT={closed}\nPASSED=\n",
            "pyproject.toml": '[project]\nrequires-python = ">=3.12"\n'
            'dependencies = ["Py-YAML>=6", "lib @ https://me:hunter22@x.invalid/lib.zip"]\n',
            "setup.py": f"open({str(ran)!r}, 'w')\n",
            "app.py": "import os\nos.environ['DATABASE_URL']\nos.getenv('UNLISTED')\n",
            "package.json": '{"engines": {"node": ">=20"}, "dependencies": {"a": "^1", "b": "2"}}',
            "Cargo.toml": '[dependencies]\nserde = { version = "1" }\n',
            "Cargo.lock": '[[package]]\nname = "serde"\nversion = "1.0.9"\n',
            "compose.yml": f'services:\n  db:\n    ports:\n      - "{listening}:5432"\n',
        }
        shop = make_repository(tmp_path / "shop", files)
        ignored = {
            ".env": f"DATABASE_URL=postgres://me:hunter22@127.0.0.1:{listening}/db\n"
            "API=https://private.invalid/\n",
            ".venv/pyvenv.cfg": "version = 3.11.4\n",
            ".venv/lib/python3.11/site-packages/py_yaml-6.0.1.dist-info/METADATA": "",
            "node_modules/a/package.json": '{"version": "1.2.3"}',
        }
        put(shop, ignored)
        program(tmp_path / "bin" / "node", "echo v18.1.0")
        program(shop / "bin" / "rustc", f"touch {ran}")
        program(shop / ".venv" / "bin" / "python3", f"touch {ran}")
        program(tmp_path / "bin" / "rustc", "exit 1")
        path = os.pathsep.join(map(str, (shop / "bin", tmp_path / "bin", os.environ["PATH"])))
        given = {"PATH": path, "PASSED": "hunter22", "HYDRA_AGENT_ENV": "PASSED"}
        async with analyst_at(tmp_path / "home", **given) as analyst:
            probes = await analyst.probes(shop)
        assert up.accept()[0].recv(1) == b""

    found = {(each.subject, each.name): (each.found, each.present) for each in probes}
    assert found == {
        ("runtime", "python3"): ("3.11.4 in .venv", True),
        ("runtime", "node"): ("18.1.0", True),
        ("runtime", "rustc"): ("there, but gave no version", None),
        ("runtime", "cargo"): found["runtime", "cargo"],
        ("dependency", "Py-YAML"): ("6.0.1 in the project's environment", True),
        ("dependency", "lib"): ("not in the project's environment", False),
        ("dependency", "a"): ("1.2.3 in node_modules", True),
        ("dependency", "b"): ("not in node_modules", False),
        ("dependency", "serde"): ("1.0.9 in Cargo.lock", True),
        ("variable", "DATABASE_URL"): ("set in .env", True),
        ("variable", "PASSED"): ("set in the agent's environment", True),
        ("variable", "CACHE_HOST"): ("not set", False),
        ("variable", "CACHE_PORT"): ("not set", False),
        ("variable", "UNLISTED"): ("not set", False),
        ("service", "DATABASE_URL"): ("listening", True),
        ("service", "CACHE_HOST"): ("not listening", False),
        ("service", "API"): ("not probed: not on this machine's loopback", None),
        ("service", f"db:{listening}"): ("listening", True),
    }
    assert ">=20 in package.json" in {each.wanted for each in probes}
    assert "hunter22" not in repr(probes)
    assert "private.invalid" not in repr(probes)
    assert not ran.exists()

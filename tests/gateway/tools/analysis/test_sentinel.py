"""The map and the sentinel, on one small project in each language."""

import re

import pytest

from hydra_gateway.base.errors import TurnError
from hydra_gateway.tools.analysis.jobs import Jobs
from tests.support.analysis import put
from tests.support.coding import make_repository

# In each, the first file defines `total`, and the second calls it with one argument.
PROJECTS = {
    "python": {
        "src/shop/tax.py": "import os\ndef total(a):\n    return os.getenv('RATE')\n",
        "src/shop/cart.py": "from . import tax\n'''\nimport tests.test_cart\n'''\ntax.total(1)\n",
        "src/shop/__init__.py": "",
        "tests/test_cart.py": "import shop.cart\n",
        "requirements.txt": "PyYAML>=6\n",
    },
    "typescript": {
        "src/tax.ts": "export function total(a) { return process.env.RATE }\n",
        "src/cart.tsx": "import { total as sum } from '@/tax.js';\nconst a = <b>{sum(1)}</b>;\n",
        "src/cart.test.ts": "import './cart';\n",
        "tsconfig.json": '{"compilerOptions": {/* x */ "paths": {"@/*": ["./src/*"],}}}',
        "package.json": "{}",
    },
    "commonjs": {
        "tax/index.js": "exports.total = function (a) { const { RATE } = process.env }\n",
        "cart.js": "const { total: sum } = require('./tax');\nsum(1);\n",
        "test/cart.js": "require('../cart');\n",
        "package.json": "{}",
    },
    "go": {
        "tax/tax.go": 'package tax\nimport "os"\nfunc Total(a int) { os.Getenv("RATE") }\n',
        "cart.go": 'package shop\nimport "x.invalid/shop/tax"\nfunc Pay() { tax.Total(1) }\n',
        "tax/other.go": "package tax\nfunc Other() {}\n",
        "cart_test.go": "package shop\nfunc TestIt() { Pay() }\n",
        "go.mod": "module x.invalid/shop\n",
    },
    "java": {
        "a/Tax.java": 'package a;\nclass Tax {static void total(int a) {System.getenv("RATE");}}',
        "b/Cart.java": "package b;\nimport a.*;\nclass Cart { void pay() { Tax.total(1); } }",
        "test/CartTest.java": "package b;\nclass CartTest { Cart cart; }",
        "pom.xml": "",
    },
    "kotlin": {
        "Tax.kt": 'package a\nfun total(a: Int) {\n  System.getenv("RATE")\n}\n',
        "Cart.kt": "package b\nimport a.total\nfun pay() {\n  total(1)\n}\n",
        "CartTest.kt": "package b\nfun check() {\n  pay()\n}\n",
        "build.gradle.kts": "",
    },
    "ruby": {
        "lib/tax.rb": "class Tax\n  def self.total(a)\n    ENV.fetch('RATE')\n  end\nend\n",
        "lib/cart.rb": "require_relative 'tax'\nclass Cart; end\nTax.total(1)\n",
        "spec/cart_spec.rb": "describe Cart\n",
        "Gemfile": "",
    },
    "rust": {
        "src/tax/mod.rs": 'pub fn total(a: u8) { std::env::var("RATE"); }\n',
        "src/lib.rs": "mod tax;\nuse crate::tax::{total};\npub fn pay() { total(1); }\n",
        "tests/pay.rs": "use my_shop::pay;\n",
        "Cargo.toml": '[package]\nname = "my-shop"\n',
    },
}
STRANGERS = {
    "python": "import left_pad",
    "typescript": "import 'left-pad';",
    "commonjs": "require('left-pad');",
    "go": 'import "y.invalid/pad"',
    "java": "import org.left.Pad;",
    "kotlin": "import org.left.Pad",
    "ruby": "require 'left_pad'",
    "rust": "use left_pad::pad;",
}


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path / "cache.db")


def flags_for(jobs, folder, edit):
    before = {n: (folder / n).read_bytes() if (folder / n).exists() else None for n in edit}
    put(folder, edit)
    flags = jobs.sentinel(folder, "HEAD", None).flags
    put(folder, before)
    return [(flag.kind, flag.path, *flag.affected) for flag in flags]


@pytest.mark.slow
@pytest.mark.parametrize("language", PROJECTS)
def test_each_language_is_mapped_and_watched(jobs, tmp_path, language):
    files = PROJECTS[language] | {".env.example": "RATE=\n"}
    shop = make_repository(tmp_path / "shop", files)
    (tax, text), (cart, caller), *_ = files.items()

    (entry,) = jobs.map(shop, [tax], False).entries
    assert (entry.importers, entry.variables, len(entry.tests)) == ((cart,), ("RATE",), 1)

    def flags(edit):
        return flags_for(jobs, shop, edit)

    def renamed(source):
        return source.replace("otal", "ally")

    assert flags({tax: renamed(text)}) == [("removed", tax, cart)]
    assert flags({tax: renamed(text), cart: renamed(caller)}) == []
    assert flags({tax: None}) == [("removed", tax, cart)]
    first = re.search(r"\(((?:int )?a\b.*?)\)", text)[1]
    assert flags({tax: text.replace(first + ")", f"{first}, {first.replace('a', 'b')})")}) == [
        ("signature", tax, cart)
    ]
    assert flags({tax: text.replace("RATE", "FEE")}) == [("variable", tax)]
    assert flags({".env.example": ""}) == [("variable", tax)]
    assert flags({tax: text + "\n}}} ((("}) == [("syntax", tax)]
    stranger = caller.replace("\n", f"\n{STRANGERS[language]}\n", 1)
    assert flags({cart: stranger}) == [("dependency", cart)]
    assert flags({tax: "\ufeff" + text.replace("\n", "\r\n")}) == []


@pytest.mark.slow
def test_python_is_followed_through_re_exports_and_only_news_is_flagged(jobs, tmp_path):
    core = "import yaml\ndef send(to, body): ...\nclass Box:\n    def seal_up(self): ...\n"
    files = {
        "p/__init__.py": "from .core import *\n",
        "p/core.py": core,
        "p/extra.py": "",
        "app.py": "import p\nfrom p import Box, extra, lost\np.send(1, 2)\nBox().seal_up()\n",
        "requirements.txt": "PyYAML\n",
    }
    shop = make_repository(tmp_path / "shop", files)
    signature = [("signature", "p/core.py", "app.py")]

    for edit, expected in (
        ({"p/core.py": core.replace("to, body", "body, to")}, signature),
        ({"p/core.py": core.replace("body", "body, *, cc")}, signature),
        ({"p/core.py": core.replace("body", "text, cc=None")}, []),
        ({"p/core.py": core.replace("seal_up", "shut")}, [("removed", "p/core.py", "app.py")]),
        ({"p/core.py": core.replace("send", "post")}, [("removed", "p/__init__.py", "app.py")]),
        ({"p/core.py": "from .impl import send, Box\n", "p/impl.py": core}, []),
        ({"p/extra.py": None}, [("removed", "p/extra.py", "app.py")]),
        ({"p/extra.py": "import app\n"}, [("cycle", "p/extra.py")]),
        ({"p/extra.py": "if TYPE_CHECKING:\n    import app\n"}, []),
        ({"p/extra.py": "try:\n    import fast\nexcept ImportError:\n    pass\n"}, []),
        ({"p/extra.py": "from .nowhere import x\n"}, [("removed", "p/extra.py")]),
        ({"p/extra.py": "type Pair[T] = tuple[T, T]\n"}, []),
        ({"app.py": files["app.py"] + "# a comment\n"}, []),
        ({"requirements.txt": ""}, [("dependency", "requirements.txt", "p/core.py")]),
    ):
        assert flags_for(jobs, shop, edit) == expected, edit


def test_odd_files_are_named_and_a_damaged_cache_is_replaced(jobs, tmp_path):
    users = {f"user{n}.py": "import core\n" for n in range(3)}
    shop = make_repository(tmp_path / "shop", {"core.py": "", **users})
    (tmp_path / "cache.db").write_bytes(b"not a database" * 100)
    put(tmp_path, {"outside.py": "import core\n"})
    (shop / "link.py").symlink_to(tmp_path / "outside.py")
    put(shop, {"binary.py": b"\0\1", "huge.py": "#" * 2**21, "core.py": "x = 1\n"})
    assert not jobs.sentinel(shop, "HEAD", None).high_risk
    put(
        shop,
        {"-new\nline é.py": "import core\r\n".encode("utf-16"), "bad.py": "import core\ndef ("},
    )

    report = jobs.sentinel(shop, "HEAD", None)

    assert report.risky == ("core.py",)
    assert [flag.line for flag in report.flags] == ["`bad.py`: does not parse at line 2."]
    assert {each.path: each.reason for each in report.skipped} == {
        "link.py": "a symbolic link",
        "binary.py": "binary",
        "huge.py": "over 1 MB",
    }
    assert len(jobs.map(shop, ["core.py"], True).entries[0].importers) == 5
    assert Jobs(tmp_path / "cache.db").map(shop, None, False).parsed == len(report.skipped)
    with pytest.raises(TurnError, match="has no commit"):
        jobs.sentinel(shop, "nowhere", None)


def test_a_huge_change_is_checked_in_part_and_says_so(jobs, tmp_path):
    shop = make_repository(
        tmp_path / "shop", {"core.py": "x = 1\n", "app.py": "from core import x"}
    )
    put(shop, {"core.py": "", **{f"a/{n}.py": f"import os\nn = {n}\n" for n in range(320)}})

    report = jobs.sentinel(shop, "HEAD", None)

    assert [flag.affected for flag in report.flags] == [("app.py",)]
    assert len(report.skipped) == 21

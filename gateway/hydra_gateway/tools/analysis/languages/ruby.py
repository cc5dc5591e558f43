"""Ruby: what is required, and the constants that an autoloader would find."""

import re
from collections.abc import Iterable, Iterator, Mapping

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import (
    Definition,
    Facts,
    Found,
    Import,
    Signature,
)
from hydra_gateway.tools.analysis.languages.paths import first_in, folder_of, is_test, join, upwards
from hydra_gateway.tools.analysis.languages.syntax import enclosing, every, kind_of, parts, text_of
from hydra_gateway.tools.analysis.sources import Files

_VARIABLE = re.compile(r"""ENV(?:\[|\.fetch[( ])\s*["'](\w+)["']""")
_REQUIRE = re.compile(r"""(require_relative|require|autoload)[( ](?::\w+, *)?["']([^"'#]+)["']""")
_METHODS, _OWNERS = ("method", "singleton_method"), ("class", "module")
_STANDARD = set(
    """base64 benchmark bigdecimal bundler cgi coverage csv date delegate digest drb english erb
    etc fcntl fiber fileutils find forwardable io ipaddr irb json logger minitest monitor mutex_m
    net objspace observer open-uri open3 openssl optparse ostruct pathname pp prettyprint pstore
    psych pty rake rbconfig readline resolv ripper rubygems securerandom set shellwords singleton
    socket stringio strscan syslog tempfile test thread time timeout tmpdir tsort uri weakref yaml
    zlib""".split()  # noqa: SIM905
)


def facts(text: str, grammar: str) -> Facts:
    root, imports = syntax.parse(text, grammar), []
    for node in every(root, "call"):
        if found := _REQUIRE.match(node.text()):
            target = f"./{found[2]}" if found[1] == "require_relative" else found[2]
            eager = found[1] != "autoload" and not enclosing(node, _METHODS)
            imports.append(Import(target, "", eager, bool(enclosing(node, ("begin",)))))
    declared = {_last_name(node) for node in every(root, *_OWNERS)} - {""}
    return Facts(
        tuple(dict.fromkeys(imports)),
        syntax.variables(root, _VARIABLE, "element_reference", "call"),
        declares=tuple(sorted(declared)),
        mentions=tuple(sorted({node.text() for node in every(root, "constant")} - declared)),
    )


def definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, *_OWNERS, *_METHODS, "assignment", "call", "alias"):
        kind, name = node.kind(), _last_name(node)
        if kind in _METHODS:
            owner = _last_name(enclosing(node, _OWNERS))
            yield Definition("new" if name == "initialize" else name, owner, _signature(node))
        elif name:
            yield Definition(name.lstrip(":"))
        elif kind_of(node.field("left")) == "constant":
            yield Definition(text_of(node, "left"))
        elif re.match("attr|alias_method|def_?|delegate", text_of(node, "method")):
            yield from (
                Definition(each, "self") for each in re.findall(r":(\w+[?!]?)", node.text())
            )


def _last_name(node: SgNode | None) -> str:
    return text_of(node, "name").rpartition("::")[2]


def _signature(method: SgNode) -> Signature | None:
    positional, required, keywords = [], set(), set()
    listed = parts(method.field("parameters"))
    kinds = {each.kind() for each in listed}
    for each in listed:
        name = text_of(each, "name") or each.text()
        if each.kind() == "keyword_parameter":
            keywords.add(name)
        elif each.kind() in ("identifier", "optional_parameter"):
            positional.append(name)
        else:
            continue
        required |= set() if each.field("value") else {name}
    if "forward_parameter" in kinds:
        return None
    # With no keyword parameters, `a: 1` is a hash, for the last positional one.
    any_keyword = "hash_splat_parameter" in kinds or (not keywords and bool(listed))
    return Signature(
        tuple(positional),
        frozenset(required),
        frozenset(keywords),
        "splat_parameter" in kinds,
        any_keyword,
    )


class RubyResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        self._files = facts
        self._libraries = sorted({p[: p.index("/lib/") + 4] for p in facts if "/lib/" in p})
        self._declared: dict[str, list[str]] = {}
        for path, each in facts.items():
            for name in each.declares:
                # As autoloaders have it, a constant's home is the file that is named after it.
                if path.replace("_", "").rpartition("/")[2] == f"{name.lower()}.rb":
                    self._declared.setdefault(name, []).append(path)

    def resolve(self, path: str, wanted: Import) -> Found:
        file = wanted.target.removesuffix(".rb") + ".rb"
        if file.startswith("."):
            found = first_in(self._files, (join(folder_of(path), file), join(file)))
            return Found((found,)) if found else Found(missing=True)
        near = (
            join(up, each) for up in upwards(folder_of(path)) for each in ("lib", "test", "spec")
        )
        if found := first_in(self._files, (join(r, file) for r in (*near, *self._libraries, ""))):
            return Found((found,))
        top = wanted.target.partition("/")[0]
        return Found(package="" if top.lower() in _STANDARD else top)

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        for name in facts.mentions:
            homes = [p for p in self._declared.get(name, ()) if is_test(path) or not is_test(p)]
            yield from homes if len(homes) == 1 else ()

"""Go. An import names a folder, so its edges go to the files there that declare what is used."""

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
from hydra_gateway.tools.analysis.languages.paths import folder_of, join, name_of
from hydra_gateway.tools.analysis.languages.syntax import child, every, parts, text_of
from hydra_gateway.tools.analysis.sources import Files

_VARIABLE = re.compile(r'os\.(?:Getenv|LookupEnv)\(\s*"(\w+)"')
_VERSION = re.compile(r"[/.]v\d+$")


def facts(text: str, grammar: str) -> Facts:
    root, code = syntax.parse(text, grammar), syntax.code_of(text)
    qualified = sorted(set(re.findall(r"(?<![\w.])(\w+)\.([A-Z]\w*)", code)))
    imports = []
    for block in (each for each in parts(root) if each.kind() == "import_declaration"):
        for node in every(block, "import_spec"):
            target = text_of(node, "path")[1:-1]
            local = text_of(node, "name") or name_of(_VERSION.sub("", target)).split("-")[-1]
            used = [name for package, name in qualified if package == local]
            imports += [Import(target, name) for name in used or [""]]
    declared = {each.name for each in definitions(root) if not each.owner} - {"init", "main", "_"}
    words = set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", code))
    local_names = set(re.findall(r"\b(\w++)(?:, \w++){0,20} :=", code))
    return Facts(
        tuple(imports),
        syntax.variables(root, _VARIABLE, "call_expression"),
        text_of(child(child(root, "package_clause"), "package_identifier")),
        tuple(sorted(declared)),
        tuple(sorted(words - declared - local_names)),
    )


def definitions(root: SgNode) -> Iterator[Definition]:
    for node in parts(root):
        if node.kind() in ("function_declaration", "method_declaration"):
            receiver = next(iter(parts(node.field("receiver"))), None)
            owner = text_of(receiver, "type").lstrip("*").partition("[")[0]
            yield Definition(text_of(node, "name"), owner, _signature(node))
        elif node.kind() in ("type_declaration", "var_declaration", "const_declaration"):
            for spec in parts(child(node, "var_spec_list") or node):
                names = (name for name in spec.field_children("name") if name.is_named())
                yield from (Definition(name.text()) for name in names)
                for member in every(spec, "method_elem", "field_declaration"):
                    yield Definition(text_of(member, "name"), text_of(spec, "name") or "struct")


def _signature(function: SgNode) -> Signature:
    listed = parts(function.field("parameters"))
    fixed = [each for each in listed if each.kind() == "parameter_declaration"]
    names = (
        [name.text() for name in each.field_children("name") if name.is_named()] or [""]
        for each in fixed
    )
    return syntax.by_position((name for group in names for name in group), len(fixed) < len(listed))


class GoResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        manifests = files.texts(path for path in files.blobs if name_of(path) == "go.mod")
        named = ((re.search(r'(?m)^module\s+"?([^\s"]+)', text), path) for path, text in manifests)
        self._modules = sorted(((m[1], folder_of(path)) for m, path in named if m), reverse=True)
        self._facts = facts
        self._members: dict[str, list[str]] = {}
        self._declared: dict[tuple[str, str], list[str]] = {}
        for path, each in facts.items():
            if not path.endswith("_test.go"):
                self._members.setdefault(folder_of(path), []).append(path)
            for name in each.declares:
                self._declared.setdefault((folder_of(path), name), []).append(path)

    def resolve(self, path: str, wanted: Import) -> Found:
        for module, home in self._modules:
            if f"{wanted.target}/".startswith(f"{module}/"):
                folder = join(home, wanted.target[len(module) + 1 :])
                members = self._members.get(folder, [])
                declaring = [
                    p for p in self._declared.get((folder, wanted.name), ()) if p in members
                ]
                return Found(tuple(declaring or members), missing=not members)
        return Found(package=wanted.target if "." in wanted.target.partition("/")[0] else "")

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        folder, is_test = folder_of(path), path.endswith("_test.go")
        return (
            other
            for name in facts.mentions
            for other in self._declared.get((folder, name), ())
            if self._facts[other].namespace == facts.namespace
            and (is_test or not other.endswith("_test.go"))
        )

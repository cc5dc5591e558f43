"""Java and Kotlin, which find each other's declarations by package and name."""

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
from hydra_gateway.tools.analysis.languages.syntax import (
    child,
    enclosing,
    every,
    kind_of,
    parts,
    text_of,
)
from hydra_gateway.tools.analysis.sources import Files

_VARIABLE = re.compile(r'System\.getenv\((?:\)(?:\.get\w*\(|\[))?\s*"(\w+)"')
_DOTTED = re.compile(r"(?:import|package)\s+(?:static\s+)?([\w.`]+\*?)")
_STANDARD = (
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "com.sun.",
    "kotlin.",
    "android.",
    "org.w3c.",
    "org.xml.",
)
_JAVA_TYPES = (
    "class_declaration", "interface_declaration", "enum_declaration", "record_declaration",
    "annotation_type_declaration",
)  # fmt: skip
_KOTLIN_TYPES = ("class_declaration", "object_declaration", "type_alias")
_KOTLIN_OTHERS = ("function_declaration", "property_declaration")


def facts(text: str, grammar: str) -> Facts:
    root, code = syntax.parse(text, grammar), syntax.code_of(text)
    is_java, top = grammar == "java", parts(root)
    headers = (
        [each for each in top if each.kind() == "import_declaration"]
        if is_java
        else every(root, "import_header")
    )
    kinds = _JAVA_TYPES if is_java else (*_KOTLIN_TYPES, *_KOTLIN_OTHERS)
    declared = {
        _name(each)
        for each in top
        if each.kind() in kinds and "private" not in text_of(child(each, "modifiers"))
    }
    if not is_java:  # The grammar misreads an object that is written on one line.
        declared.update(re.findall(r"(?m)^object (\w+)", code))
    imports = tuple(Import(name) for each in headers if (name := _dotted(each)))
    words = re.findall(r"(?<![\w.])[A-Z]\w*" + ("" if is_java else r"|\b\w+(?= ?[({])"), code)
    return Facts(
        imports,
        syntax.variables(root, _VARIABLE, "method_invocation" if is_java else "call_expression"),
        _dotted(child(root, "package_declaration", "package_header")),
        tuple(sorted(declared - {""})),
        tuple(sorted(set(words) - declared - {each.target.split(".")[-1] for each in imports})),
    )


def java_definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, *_JAVA_TYPES):
        built = [e for e in parts(node.field("body")) if e.kind() == "constructor_declaration"]
        built += [node] if node.kind() == "record_declaration" else []
        constructors = [Definition(_name(node), "", _java_signature(each)) for each in built]
        yield from constructors or [Definition(_name(node))]
    for node in every(root, "method_declaration", "field_declaration", "enum_constant"):
        owner = _name(enclosing(node, _JAVA_TYPES))
        signature = _java_signature(node) if node.kind() == "method_declaration" else None
        for each in node.field_children("declarator") or [node]:
            yield Definition(text_of(each, "name"), owner, signature)


def kotlin_definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, *_KOTLIN_TYPES, *_KOTLIN_OTHERS):
        if enclosing(node, ("function_body", "anonymous_initializer")):
            continue
        listed = child(node, "function_value_parameters", "primary_constructor")
        if child(child(node, "class_body"), "secondary_constructor"):
            listed = None
        owner = _name(enclosing(node, _KOTLIN_TYPES)) or text_of(child(node, "receiver_type"))
        yield Definition(_name(node), owner, _kotlin_signature(listed) if listed else None)


def _dotted(node: SgNode | None) -> str:
    found = _DOTTED.search(text_of(node))
    return found[1].replace("`", "") if found else ""


def _name(node: SgNode | None) -> str:
    holder = child(node, "variable_declaration") or node
    return text_of(node, "name") or text_of(child(holder, "simple_identifier", "type_identifier"))


def _java_signature(node: SgNode) -> Signature:
    listed = node.field("parameters")
    names = [text_of(each, "name") for each in parts(listed) if each.kind() == "formal_parameter"]
    return syntax.by_position(names, bool(child(listed, "spread_parameter")))


def _kotlin_signature(listed: SgNode) -> Signature:
    names, required, variadic = [], set(), False
    for each in parts(listed):
        if each.kind() in ("parameter", "class_parameter"):
            names.append(_name(each))
            if "vararg" in text_of(each.prev()) or each.text().startswith("vararg"):
                variadic = True
            elif kind_of(each.next()) != "=" and not child(each, "="):
                required.add(names[-1])
    return Signature(tuple(names), frozenset(required), frozenset(names), variadic)


class JvmResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        self._namespaces = {each.namespace for each in facts.values()}
        self._declared: dict[tuple[str, str], list[str]] = {}
        for path, each in facts.items():
            for name in each.declares:
                self._declared.setdefault((each.namespace, name), []).append(path)

    def resolve(self, path: str, wanted: Import) -> Found:
        pieces = wanted.target.split(".")
        for end in range(len(pieces) - 1, 0, -1):
            if found := self._declared.get((".".join(pieces[:end]), pieces[end])):
                return Found(tuple(found))
        # What the project's own packages lack may be generated, so it is not called missing.
        is_ours = any(".".join(pieces[:end]) in self._namespaces for end in range(1, len(pieces)))
        if is_ours or wanted.target.startswith(_STANDARD):
            return Found()
        return Found(package=".".join(piece for piece in pieces[:-1][:3] if piece.islower()))

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        starred = (each.target[:-2] for each in facts.imports if each.target.endswith(".*"))
        for namespace in (facts.namespace, *starred):
            for name in facts.mentions:
                yield from self._declared.get((namespace, name), ())

"""Python's imports, definitions and exports."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import (
    Definition,
    Facts,
    Import,
    Interface,
    Signature,
    Use,
)
from hydra_gateway.tools.analysis.languages.syntax import child, enclosing, every, parts, text_of

_IMPORTS = ("import_statement", "import_from_statement")
_SCOPES = ("function_definition", "class_definition", "lambda")
_BEFORE_IMPORT = re.compile(r"(?:^|[:;])\s*(?:from\s[\w.\s]{1,300}+)?$")
_BOUNDARY = re.compile(r"\n *(?:def |class |@|async def )")
_FUNCTION = re.compile(r"\n( *)(?:async )?def .*(?:\n+\1[ )].*)*+")
_VARIABLE = re.compile(r"""(?:os\.)?(?:environ(?:\[|\.get\()|getenv\()\s*["'](\w+)["']""")
_NEVER_AT_LOAD = re.compile(r"TYPE_CHECKING|__main__|^False$")
_DYNAMIC = re.compile(
    r"globals\(\)|locals\(\)\[|modules\[__name__|^def __getattr__\(", re.MULTILINE
)
_TARGET_LISTS = (
    "pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern",
    "dictionary_splat_pattern", "as_pattern_target", "parameters", "lambda_parameters",
)  # fmt: skip
_TARGET_FIRST = (
    "assignment", "for_statement", "for_in_clause", "named_expression",
    "default_parameter", "typed_parameter", "typed_default_parameter",
)  # fmt: skip


def facts(text: str, grammar: str) -> Facts:
    if (last := _last_that_matters(text)) < 0:
        return Facts()
    abridged = _FUNCTION.sub(_emptied, syntax.up_to(text, last, _BOUNDARY))
    root = syntax.parse_abridged(text, abridged, grammar)
    imports = []
    for node in every(root, *_IMPORTS):
        eager, optional = _circumstances(node)
        imports += [Import(target, name, eager, optional) for target, name, _ in _imported(node)]
    read = syntax.variables(root, _VARIABLE, "call", "subscript")
    return Facts(tuple(dict.fromkeys(imports)), read)


def definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, "function_definition", "class_definition"):
        scope = enclosing(node, _SCOPES)
        if not scope or scope.kind() == "class_definition":
            owner = text_of(scope, "name")
            is_class = node.kind() == "class_definition"
            signature = _constructor(node) if is_class else _signature(node, bool(owner))
            yield Definition(text_of(node, "name"), owner, signature)
    for node in _targets(root):
        scope = enclosing(node, _SCOPES)
        if not scope or scope.kind() == "class_definition":
            yield Definition(node.text(), text_of(scope, "name"))
    for node in every(root, "assignment"):
        if (target := text_of(node, "left")).startswith("self."):
            yield Definition(target[5:], text_of(enclosing(node, _SCOPES[1:2]), "name"))


def interface(root: SgNode) -> Interface:
    face = Interface(is_open=bool(_DYNAMIC.search(root.text())))
    for node in every(root, *_IMPORTS):
        is_global, optional = not enclosing(node, _SCOPES), _circumstances(node)[1]
        for target, name, alias in _imported(node):
            if name == "*":
                face.stars.append(target)
                continue
            use = Use(target, (name,)) if name else Use(target if alias else target.split(".")[0])
            local = alias or name or use.target
            if face.imported.setdefault(local, use) != use or optional:
                face.locals.add(local)
            if is_global:
                face.exports[local] = local if local in face.locals else use
            if not optional:
                face.uses.append(use)
    defined = (node.field("name") for node in every(root, *_SCOPES[:2]))
    for node in (*_targets(root), *filter(None, defined)):
        scopes = [each.kind() for each in node.ancestors() if each.kind() in _SCOPES]
        if not scopes[syntax.kind_of(node.parent()) in _SCOPES :]:
            face.exports[node.text()] = node.text()
            if node.text() in face.imported:
                face.locals.add(node.text())
        elif scopes[syntax.kind_of(node.parent()) in _SCOPES] != "class_definition":
            face.locals.add(node.text())
    for node in every(root, "global_statement", "type_alias_statement"):
        for each in parts(node)[: 1 if node.kind() == "type_alias_statement" else None]:
            bare = each.text().partition("[")[0]
            face.exports.setdefault(bare, bare)
    for node in syntax.named(root, "python", face.imported.keys() - face.locals):
        if text_of(node.prev()) != "." and not enclosing(node, _IMPORTS):
            (names, call), use = syntax.chain_from(node), face.imported[node.text()]
            face.uses.append(Use(use.target, use.names + names, call))
    return face


def _emptied(function: re.Match[str]) -> str:
    text = function[0]
    ends_within_a_string = text.count('"""') % 2 or text.count("'''") % 2
    is_needed = ends_within_a_string or _last_that_matters(text) >= 0
    return text if is_needed else f"\n{function[1]}def f(): 0"


def _last_that_matters(text: str) -> int:
    at = len(text)
    while (at := text.rfind("import", 0, at)) >= 0:
        if _BEFORE_IMPORT.search(text[max(at - 300, text.rfind("\n", 0, at) + 1) : at]):
            break
    if "environ" in text or "getenv" in text:
        return max([at, *(found.end() for found in _VARIABLE.finditer(text))])
    return at


def _imported(node: SgNode) -> Iterator[tuple[str, str, str]]:
    """The module, the name that is taken from it if any, and the alias if any."""
    module = "".join(text_of(node, "module_name").split())
    if module and node.text().endswith("*"):
        yield module, "*", ""
    for each in node.field_children("name"):
        name, alias = text_of(each, "name") or each.text(), text_of(each, "alias")
        yield (module, name, alias) if module else (name, "", alias)


def _circumstances(node: SgNode) -> tuple[bool, bool]:
    """Whether an import is eager, and whether it is optional."""
    eager, optional = True, False
    for above in node.ancestors():
        kind = above.kind()
        if kind == "function_definition":
            eager = False
        elif kind == "try_statement":
            optional |= bool(child(above, "except_clause"))
        elif kind == "with_statement":
            optional |= "suppress" in text_of(child(above, "with_clause"))
        elif kind == "if_statement":
            condition = text_of(above, "condition")
            eager &= not _NEVER_AT_LOAD.search(condition)
            optional |= "version_info" in condition
    return eager, optional


def _targets(root: SgNode) -> Iterator[SgNode]:
    for node in every(root, *_TARGET_LISTS, *_TARGET_FIRST):
        listed = parts(node) if node.kind() in _TARGET_LISTS else parts(node)[:1]
        yield from (each for each in listed if each.kind() == "identifier")


def _decorators(node: SgNode) -> str:
    return " ".join(each.text() for each in node.prev_all() if each.kind() == "decorator")


def _signature(function: SgNode, is_method: bool) -> Signature | None:
    if re.search(r"property|\.setter", decorators := _decorators(function)):
        return None
    positional, required, keywords = [], set(), set[str]()
    starred = any_positional = any_keyword = False
    listed = parts(function.field("parameters"))
    if is_method and "staticmethod" not in decorators and listed and listed[0].text()[0] != "*":
        del listed[0]
    for each in listed:
        name = re.split(r"[\s:=]", each.text(), maxsplit=1)[0]
        if name == "/":
            keywords.clear()
        elif name.startswith("**"):
            any_keyword = True
        elif name.startswith("*"):
            starred, any_positional = True, name != "*"
        else:
            keywords.add(name)
            positional += [] if starred else [name]
            required |= set() if each.field("value") else {name}
    return Signature(
        tuple(positional), frozenset(required), frozenset(keywords), any_positional, any_keyword
    )


def _constructor(kind: SgNode) -> Signature | None:
    body = [each.field("definition") or each for each in parts(kind.field("body"))]
    if found := [each for each in body if text_of(each, "name") == "__init__"]:
        return _signature(found[-1], True)
    bases = text_of(kind, "superclasses")
    if bases != "(NamedTuple)" and (bases or "dataclass" not in _decorators(kind)):
        return None
    assigned = filter(None, (child(each, "assignment") for each in body))
    fields = [each for each in assigned if re.match("(?!.*ClassVar).", text_of(each, "type"))]
    names = tuple(text_of(each, "left") for each in fields)
    required = frozenset(text_of(each, "left") for each in fields if not each.field("right"))
    return Signature(names, required, frozenset(names))

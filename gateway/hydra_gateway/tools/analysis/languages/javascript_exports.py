"""What a JavaScript or TypeScript module offers and takes, as an ES module or as CommonJS."""

import re

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import Interface, Use
from hydra_gateway.tools.analysis.languages.javascript import (
    CLASSES,
    FUNCTIONS,
    exported_values,
    target_of,
    unpacked,
)
from hydra_gateway.tools.analysis.languages.syntax import (
    child,
    enclosing,
    every,
    kind_of,
    parts,
    text_of,
)

_DYNAMIC = re.compile(
    r"[(,]\s*(?:module\.)?exports\s*[,)]|exports\[|=\s*(?:module\.)?exports\b(?!\.)|^export\s*="
    r"|module\.exports\s*=(?!\s*\{)|^declare module",
    re.MULTILINE,
)
_BINDING = (
    "variable_declarator", "required_parameter", "optional_parameter", "arrow_function",
    "catch_clause", "for_in_statement", "function_declaration", "class_declaration",
    "type_parameter",
)  # fmt: skip


def interface(root: SgNode) -> Interface:
    face = Interface(is_open=bool(_DYNAMIC.search(root.text())))
    _read_imports(root, face)
    statements = [each for each in parts(root) if each.kind() == "export_statement"]
    for node in statements:
        _read_export(node, face)
    for name, value in exported_values(root):
        local = value.text() if "identifier" in value.kind() else f"exports.{name}"
        face.exports[name] = Use(t) if (t := target_of(value)) else face.imported.get(local, local)
        face.is_open |= name.startswith(("...", "["))
    if not statements and "exports" in root.text():
        face.exports.setdefault("default", "exports.default")
    for node in every(root, *_BINDING):
        if enclosing(node, ("statement_block", *FUNCTIONS)) or node.kind() in _BINDING[1:6]:
            bound = (node.field(each) for each in ("name", "pattern", "parameter", "left"))
            face.locals.update(re.findall(r"[\w$]+", text_of(next(filter(None, bound), None))))
    for node in syntax.named(root, "tsx", face.imported.keys() - face.locals):
        if node.kind() != "property_identifier" and text_of(node.prev()) != ".":
            (names, call), use = syntax.chain_from(node), face.imported[node.text()]
            face.uses.append(Use(use.target, use.names + names, call))
    return face


def _read_imports(root: SgNode, face: Interface) -> None:
    for node in every(root, "import_statement"):
        target, clause = target_of(node), child(node, "import_clause")
        if default := child(clause, "identifier"):
            face.imported[default.text()] = Use(target, ("default",))
        whole = child(clause, "namespace_import") or child(node, "import_require_clause")
        if whole:
            face.imported[text_of(child(whole, "identifier"))] = Use(target)
        for each in parts(child(clause, "named_imports")):
            name = text_of(each, "name")
            face.imported[text_of(each, "alias") or name] = Use(target, (name,))
    for node in every(root, "variable_declarator"):
        value, pattern = node.field("value"), node.field("name")
        picked = (text_of(value, "property"),) if kind_of(value) == "member_expression" else ()
        source = value.field("object") if value and picked else value
        if text_of(source).startswith("require") and (target := target_of(source)):
            if kind_of(pattern) == "identifier":
                face.imported[text_of(pattern)] = Use(target, picked)
            for key, local in unpacked(pattern):
                face.imported[local] = Use(target, (*picked, key))
    face.uses += face.imported.values()


def _read_export(node: SgNode, face: Interface) -> None:
    target = target_of(node)
    if whole := child(node, "namespace_export"):
        face.exports[parts(whole)[-1].text()] = Use(target)
    elif target and child(node, "*"):
        face.stars.append(target)
    for each in parts(child(node, "export_clause")):
        name = text_of(each, "name")
        source = Use(target, (name,)) if target else face.imported.get(name, name)
        face.exports[text_of(each, "alias") or name] = source
        face.uses += [source] if isinstance(source, Use) else []
    declaration = node.field("declaration")
    if kind_of(declaration) == "ambient_declaration":
        declaration = parts(declaration)[0]
    if name := text_of(declaration, "name") or text_of(child(declaration, "identifier")):
        face.exports["default" if child(node, "default") else name] = name
    elif kind_of(declaration) in (*FUNCTIONS, *CLASSES):
        face.exports["default"] = "exports.default"
    else:
        for each in parts(declaration):
            face.exports |= {name: name for name in re.findall(r"[\w$]+", text_of(each, "name"))}

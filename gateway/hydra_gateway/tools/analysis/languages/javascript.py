"""The imports and definitions of JavaScript and TypeScript, which one grammar reads."""

import re
from collections.abc import Iterator

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import Definition, Facts, Import, Signature
from hydra_gateway.tools.analysis.languages.syntax import (
    child,
    enclosing,
    every,
    kind_of,
    parts,
    text_of,
)

FUNCTIONS = (
    "function_declaration", "generator_function_declaration", "function_signature",
    "function_expression", "generator_function", "arrow_function", "method_definition",
)  # fmt: skip
CLASSES = ("class_declaration", "abstract_class_declaration", "class")
TYPES = ("interface_declaration", "type_alias_declaration", "enum_declaration", "internal_module")
_MEMBERS = (
    "method_definition", "method_signature", "abstract_method_signature", "public_field_definition"
)  # fmt: skip
_MATTERS = tuple(
    map(re.compile, (r"""from\s*["']""", r"""import\s*["'(]""", r"require\s*\(", r"\.env\b"))
)
_IN_A_COMMENT = re.compile(r"\s*+(?>//|\* |.*/\*\*)(?!.*\*/)")
_BOUNDARY = re.compile(r"\n(?:export |function |class |const |let |var |interface |/\*\*)")
_VARIABLE = re.compile(r"""(?:process|import\.meta)\.env(?:\??\.(\w+)\b(?!\()|\[["'](\w+)["'])""")
_TYPES_ONLY = re.compile(r"(?:import|export)\s+(?:type\s(?!from\b)|\{(?:\s*type\s[^,}]++,?)+\s*\})")


def facts(text: str, grammar: str) -> Facts:
    if (last := max(_last_in_code(text, each) for each in _MATTERS)) < 0:
        return Facts()
    root = syntax.parse_abridged(text, syntax.up_to(text, last, _BOUNDARY), grammar)
    imports = []
    calls = ("call_expression",) if re.search(r"(?:import|require)\s*\(", text) else ()
    for node in every(root, "import_statement", "export_statement", *calls):
        if not (target := target_of(node)):
            continue
        if node.kind() != "call_expression":
            imports.append(Import(target, eager=not _TYPES_ONLY.match(node.text())))
        else:
            eager = node.text().startswith("require") and not enclosing(node, FUNCTIONS)
            imports.append(Import(target, "", eager, bool(enclosing(node, ("try_statement",)))))
    read = set(syntax.variables(root, _VARIABLE, "member_expression", "subscript_expression"))
    for node in every(root, "variable_declarator") if "= process.env" in text else ():
        if text_of(node, "value") == "process.env":
            read.update(key for key, _ in unpacked(node.field("name")))
    return Facts(tuple(dict.fromkeys(imports)), tuple(sorted(read)))


def _last_in_code(text: str, pattern: re.Pattern[str]) -> int:
    """Where the pattern last matches outside comments. Type comments are full of `import(...)`."""
    for at in reversed([found.start() for found in pattern.finditer(text)]):
        if not _IN_A_COMMENT.match(text, max(at - 300, text.rfind("\n", 0, at) + 1), at):
            return at
    return -1


def target_of(node: SgNode | None) -> str:
    """What an import, an export or a `require` names, if that is written out."""
    if not node:
        return ""
    if node.kind() != "call_expression":
        source = node.field("source") or child(child(node, "import_require_clause"), "string")
    elif text_of(node, "function") in ("require", "import"):
        source = next(iter(parts(node.field("arguments"))), None)
    else:
        return ""
    is_plain = kind_of(source) in ("string", "template_string") and "${" not in text_of(source)
    return text_of(source)[1:-1] if is_plain else ""


def unpacked(pattern: SgNode | None) -> Iterator[tuple[str, str]]:
    """For `{a, b: c}`, each key with the name that it gets."""
    for each in parts(pattern) if kind_of(pattern) == "object_pattern" else ():
        if each.kind() != "rest_pattern":
            key = text_of(each, "key") or text_of(each, "left") or each.text()
            if key.replace("$", "_").isidentifier():
                yield key, text_of(each, "value") or key


def definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, *FUNCTIONS[:3], *CLASSES[:2], *TYPES, "variable_declarator"):
        if not enclosing(node, ("statement_block", *FUNCTIONS)):
            for signature in _signatures(node.field("value") or node):
                yield Definition(text_of(node, "name"), "", signature)
    for node in every(root, *_MEMBERS):
        if (body := node.parent()) and body.kind() in ("class_body", "interface_body"):
            owner = text_of(body.parent(), "name") or "default"
            yield Definition(text_of(node, "name"), owner, _signature(node.field("value") or node))
    for name, value in exported_values(root):
        if value.kind() in (*FUNCTIONS, "class"):
            yield from (Definition(f"exports.{name}", "", each) for each in _signatures(value))


def exported_values(root: SgNode) -> Iterator[tuple[str, SgNode]]:
    """What is exported as a value rather than declared. The module itself is `default`."""
    for node in every(root, "export_statement", "assignment_expression"):
        value, left = node.field("value") or node.field("right"), text_of(node, "left")
        if not value:
            continue
        if node.kind() == "export_statement" or left == "module.exports":
            yield "default", value
        if (
            node.kind() == "export_statement" or left == "module.exports"
        ) and value.kind() == "object":
            for each in parts(value):
                name = text_of(each, "key") or text_of(each, "name") or each.text()
                yield ("" if left else "default.") + name.strip("\"'"), each.field("value") or each
        elif found := re.fullmatch(r"(?:module\.)?exports\.([\w$]+)", left):
            yield found[1], value


def _signatures(node: SgNode) -> list[Signature | None]:
    if node.kind() not in CLASSES:
        return [_signature(node)]
    members = parts(node.field("body"))
    return [_signature(m) for m in members if text_of(m, "name") == "constructor"] or [None]


def _signature(function: SgNode) -> Signature | None:
    if lone := text_of(function, "parameter"):
        return syntax.by_position([lone])
    if not (listed := function.field("parameters")) or child(function, "get", "set"):
        return None
    names, least, variadic = [], 0, bool(re.search(r"\barguments\b", function.text()))
    for each in parts(listed):
        name = text_of(each, "pattern")
        if name.startswith("..."):
            variadic = True
        elif name != "this":
            names.append(name if name.isidentifier() else "")
            if each.kind() == "required_parameter" and not each.field("value"):
                least = len(names)
    whole = syntax.by_position(names, variadic)
    return whole._replace(required=frozenset(whole.positional[:least]))

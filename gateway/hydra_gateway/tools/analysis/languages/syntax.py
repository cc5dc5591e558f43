"""Reading syntax trees in the ways that all the grammars share."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ast_grep_py import SgNode, SgRoot

from hydra_gateway.tools.analysis.languages.contract import Call, Signature

_DOTS = {".", "?.", "&.", "::"}
_MEMBERS = {
    "attribute", "member_expression", "nested_type_identifier", "nested_identifier",
    "selector_expression", "field_expression", "scoped_identifier",
    "navigation_suffix", "navigation_expression", "generic_type",
}  # fmt: skip
_ARGUMENTS = {"argument_list", "arguments", "call_suffix"}
_SPREADS = {
    "list_splat", "dictionary_splat", "spread_element", "variadic_argument", "spread_expression",
    "splat_argument", "hash_splat_argument", "forward_argument",
}  # fmt: skip
_NAMES = {
    "python": ("identifier",),
    "tsx": ("identifier", "property_identifier", "type_identifier"),
    "typescript": ("identifier", "property_identifier", "type_identifier"),
    "go": ("identifier", "field_identifier", "type_identifier"),
    "java": ("identifier", "type_identifier"),
    "kotlin": ("simple_identifier", "type_identifier"),
    "ruby": ("identifier", "constant"),
    "rust": ("identifier", "field_identifier", "type_identifier"),
}
_DECLARING = re.compile(
    r"definition$|declaration$|declarator$|_item$|_spec$|signature$|parameter$|_elem$"
    r"|^(keyword_argument|method|singleton_method|class|module|enum_variant)$"
)
_NOT_CODE = re.compile(
    r'//.*|/\*[\s\S]*?(?:\*/|\Z)|"""[\s\S]*?"""|`[^`]*`|"(?:\\.|[^"\\\n])*"|\'\\?.\''
)


class Reference(NamedTuple):
    name: str
    receiver: str
    """What stands before the dot, if there is one."""
    call: Call | None


def parse(text: str, grammar: str) -> SgNode:
    return SgRoot(text, grammar).root()


def parse_abridged(text: str, abridged: str, grammar: str) -> SgNode:
    """Parse a shortened form of the text where that works.

    Most of a file holds nothing for the map, and parsing is the main cost.
    """
    root = parse(abridged, grammar)
    # An error may mean that a cut fell within a string or a bracket.
    return parse(text, grammar) if abridged != text and root.find(kind="ERROR") else root


def up_to(text: str, last: int, boundary: re.Pattern[str]) -> str:
    cut = boundary.search(text, last)
    return text[: cut.start() + 1] if cut else text


def every(root: SgNode, *kinds: str) -> list[SgNode]:
    return root.find_all(any=[{"kind": kind} for kind in kinds])


def parts(node: SgNode | None) -> list[SgNode]:
    return [each for each in node.named_children() if "comment" not in each.kind()] if node else []


def child(node: SgNode | None, *kinds: str) -> SgNode | None:
    return next((each for each in node.children() if each.kind() in kinds), None) if node else None


def kind_of(node: SgNode | None) -> str:
    return node.kind() if node else ""


def text_of(node: SgNode | None, field: str = "") -> str:
    found = node.field(field) if node and field else node
    return found.text() if found else ""


def enclosing(node: SgNode, kinds: Collection[str]) -> SgNode | None:
    return next((each for each in node.ancestors() if each.kind() in kinds), None)


def code_of(text: str) -> str:
    """The text without comments and strings, for the languages that write them as C does."""
    return _NOT_CODE.sub(" ", text)


def variables(root: SgNode, pattern: re.Pattern[str], *kinds: str) -> tuple[str, ...]:
    """The names that `pattern` captures at the start of such nodes, unless they are assigned to."""
    names = set()
    for node in every(root, *kinds) if pattern.search(root.text()) else ():
        if (found := pattern.match(node.text())) and text_of(node.next()) != "=":
            names.add(found[found.lastindex or 0])
    return tuple(sorted(names))


def by_position(names: Iterable[str], variadic: bool = False) -> Signature:
    """A signature whose parameters are all required. Unnamed ones are told apart by their place."""
    listed = tuple(name if name.strip("_") else f"_{at}" for at, name in enumerate(names))
    return Signature(listed, frozenset(listed), any_positional=variadic)


def named(root: SgNode, grammar: str, names: Iterable[str]) -> list[SgNode]:
    if not (wanted := set(names)):
        return []
    return [node for node in every(root, *_NAMES[grammar]) if node.text() in wanted]


def references(root: SgNode, grammar: str, names: Iterable[str]) -> Iterator[Reference]:
    for node in named(root, grammar, names):
        if not is_declared(node):
            yield Reference(node.text(), receiver_of(node), call_of(node))


def is_declared(node: SgNode) -> bool:
    """Whether the name is being given to something here, rather than used."""
    if kind_of(node.parent()) == "assignment":
        return not node.prev()
    if not (parent := node.parent()) or not _DECLARING.search(parent.kind()):
        return False
    name = parent.field("name") or child(parent, "simple_identifier", "type_identifier")
    return bool(name and name.range().start.index == node.range().start.index)


def receiver_of(node: SgNode) -> str:
    if not (dot := node.prev()) or dot.text() not in _DOTS:
        return ""
    before = dot.prev() or ((suffix := dot.parent()) and suffix.prev())
    return text_of(before) or dot.text()


def chain_from(node: SgNode) -> tuple[tuple[str, ...], Call | None]:
    """For the `a` of `a.b.c(1)`: `b`, `c` and the call."""
    names: list[str] = []
    while (dot := node.next()) and dot.text() in _DOTS and (parent := node.parent()):
        if parent.kind() not in _MEMBERS or text_of(parent.next()) == "=":
            return tuple(names), None
        names.append(text_of(dot.next()))
        node = parent
    return tuple(names), call_of(node)


def call_of(node: SgNode) -> Call | None:
    """The call made on a node. None if it is not called, or the arguments cannot be counted."""
    after = node.next()
    while not after or after.kind() == "type_arguments":
        if after:
            node = after
        elif (parent := node.parent()) and parent.kind() in _MEMBERS:
            node = parent
        else:
            return None
        after = node.next()
    if after.kind() not in _ARGUMENTS:
        return None
    if after.kind() != "call_suffix":
        given = [each for each in parts(after) if each.kind() != "block_argument"]
    elif child(after, "annotated_lambda"):  # Kotlin gives that to the last parameter.
        return None
    else:
        given = parts(child(after, "value_arguments"))
    if any(each.kind() in _SPREADS or child(each, "spread_expression") for each in given):
        return None
    keywords = [name for each in given if (name := _keyword(each))]
    return Call(len(given) - len(keywords), frozenset(keywords))


def _keyword(argument: SgNode) -> str:
    kind = argument.kind()
    if kind in ("keyword_argument", "pair") or (kind == "value_argument" and child(argument, "=")):
        return text_of(argument.child(0)).strip(":")
    return ""

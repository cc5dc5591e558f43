"""Rust: `mod`, `use` and paths in the code, followed through the usual layout of a crate."""

import re
from collections.abc import Iterable, Iterator, Mapping

from ast_grep_py import SgNode

from hydra_gateway.tools.analysis.documents import table, toml_in
from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import Definition, Facts, Found, Import
from hydra_gateway.tools.analysis.languages.paths import first_in, folder_of, join, name_of, upwards
from hydra_gateway.tools.analysis.languages.syntax import enclosing, every, parts, text_of
from hydra_gateway.tools.analysis.sources import Files

_VARIABLE = re.compile(r'(?:(?:std::)?env::var(?:_os)?|(?:option_)?env!)\(\s*"(\w+)"')
_STANDARD = {"std", "core", "alloc", "proc_macro", "test"}
_ITEMS = (
    "function_item", "function_signature_item", "struct_item", "enum_item", "trait_item",
    "type_item", "const_item", "static_item", "macro_definition", "enum_variant",
)  # fmt: skip
_OWN_CRATE = re.compile(r"(?:^|/)(?:(?:tests|examples|benches|src/bin)/[^/]+|build\.rs)$")


def facts(text: str, grammar: str) -> Facts:
    root, imports, local = syntax.parse(text, grammar), [], set[str]()
    for node in every(root, "mod_item", "use_declaration", "extern_crate_declaration"):
        name = text_of(node, "name")
        if node.kind() == "use_declaration":
            paths = list(_expand(node.field("argument"), ""))
            imports += [Import(_from_file(node, path)) for path in paths]
            local.update(path.rpartition("::")[2] for path in paths if "::" in path)
            local.update(re.findall(r"\bas (\w+)", node.text()))
        elif node.kind() == "extern_crate_declaration":
            imports.append(Import(name))
        elif node.field("body"):
            local.add(name)
        else:
            elsewhere = re.match(r'#\[path\s*=\s*"(.+)"', text_of(node.prev()))
            wanted = Import(_from_file(node, f"self::{name}"), "mod")
            imports.append(Import(elsewhere[1], "path") if elsewhere else wanted)
    # Macros' arguments are not parsed, so paths in the code are found as text.
    code = re.sub(r"\buse [^;]*;", "", syntax.code_of(text))
    written = set(re.findall(r"(?<![\w:.])(?!super::)[a-z_]\w*(?:::\w+)+", code))
    imports += [Import(path, optional=True) for path in sorted(written)]
    return Facts(
        tuple(
            each._replace(optional=each.optional or each.target.partition("::")[0] in local)
            for each in dict.fromkeys(imports)
        ),
        syntax.variables(root, _VARIABLE, "call_expression", "macro_invocation"),
        tests_itself="#[test]" in text or "::test]" in text,
    )


def definitions(root: SgNode) -> Iterator[Definition]:
    for node in every(root, *_ITEMS):
        above = enclosing(node, ("function_item", "impl_item", "trait_item", "enum_item"))
        if syntax.kind_of(above) != "function_item":
            owner = (text_of(above, "type") or text_of(above, "name")).partition("<")[0]
            listed = node.field("parameters")
            names = (
                text_of(each, "pattern") for each in parts(listed) if each.kind() == "parameter"
            )
            signature = syntax.by_position(name for name in names if name != "self")
            yield Definition(text_of(node, "name"), owner, signature if listed else None)


def _expand(node: SgNode | None, prefix: str) -> Iterator[str]:
    if node and node.kind() == "use_list":
        for each in parts(node):
            yield from _expand(each, prefix)
    elif node and node.kind() == "scoped_use_list":
        yield from _expand(node.field("list"), f"{prefix}{text_of(node, 'path')}::")
    elif node:
        path = text_of(node, "path") if node.kind() == "use_as_clause" else node.text()
        yield (prefix + path).removeprefix("::").removesuffix("::self")


def _from_file(node: SgNode, path: str) -> str:
    """A path that is written within inline modules, as it would be at the top of the file."""
    for above in node.ancestors():
        if above.kind() == "mod_item" and path.startswith("super::"):
            path = path[7:] if path.startswith("super::super::") else f"self::{path[7:]}"
        elif above.kind() == "mod_item" and path.startswith("self::"):
            path = f"self::{text_of(above, 'name')}::{path[6:]}"
    return path


class RustResolver:
    def __init__(self, files: Files, facts: Mapping[str, Facts]) -> None:
        self._files = facts
        self._crates = {}
        for path, text in files.texts(p for p in files.blobs if name_of(p) == "Cargo.toml"):
            manifest = toml_in(text)
            name = table(manifest, "lib").get("name") or table(manifest, "package").get("name")
            self._crates[str(name).replace("-", "_")] = join(folder_of(path), "src")

    def resolve(self, path: str, wanted: Import) -> Found:
        if wanted.name == "path":
            found = first_in(self._files, [join(folder_of(path), wanted.target)])
            return Found((found,)) if found else Found(missing=True)
        first, *rest = wanted.target.split("::")
        is_top = name_of(path) in ("mod.rs", "lib.rs", "main.rs") or _OWN_CRATE.search(path)
        module = folder_of(path) if is_top else path.removesuffix(".rs")
        if wanted.name == "mod":
            found = self._file(join(module, *rest))
            return Found((found,)) if found else Found(missing=True)
        if first == "crate":
            module = self._crate_of(path)
        elif first == "super" or self._file(join(module, first)):
            rest.insert(0, first)
        elif first in self._crates:
            module = self._crates[first]
        elif first != "self":
            is_crate = first.islower() and first not in _STANDARD and not wanted.optional
            return Found(package=first if is_crate else "")
        for piece in rest:
            if piece != "super" and not self._file(join(module, piece)):
                break
            module = folder_of(module) if piece == "super" else join(module, piece)
        found = self._file(module) or self._top_file(module)
        return Found((found,) if found else ())

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        return ()

    def _file(self, module: str) -> str | None:
        return first_in(self._files, (f"{module}.rs", join(module, "mod.rs")))

    def _top_file(self, folder: str) -> str | None:
        return first_in(self._files, (join(folder, "lib.rs"), join(folder, "main.rs")))

    def _crate_of(self, path: str) -> str:
        folder = folder_of(path)
        tops = (up for up in upwards(folder) if self._top_file(up))
        return folder if _OWN_CRATE.search(path) else next(tops, folder)

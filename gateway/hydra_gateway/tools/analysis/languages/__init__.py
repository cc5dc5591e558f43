"""The languages that the map and the sentinel read, by the endings of their files."""

from dataclasses import replace

from hydra_gateway.tools.analysis.languages import go, javascript, jvm, python, ruby, rust
from hydra_gateway.tools.analysis.languages.contract import Language
from hydra_gateway.tools.analysis.languages.javascript_exports import interface
from hydra_gateway.tools.analysis.languages.javascript_paths import JavaScriptResolver
from hydra_gateway.tools.analysis.languages.python_paths import PythonResolver

_PYTHON = Language(
    "Python", "python", "python", python.facts, PythonResolver, python.definitions, python.interface
)
_JAVASCRIPT = Language(
    "JavaScript",
    "tsx",
    "node",
    javascript.facts,
    JavaScriptResolver,
    javascript.definitions,
    interface,
)
_TYPESCRIPT = replace(_JAVASCRIPT, name="TypeScript", grammar="typescript")
_BY_ENDING = {
    **dict.fromkeys(("py", "pyi"), _PYTHON),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), _JAVASCRIPT),
    **dict.fromkeys(("ts", "mts", "cts"), _TYPESCRIPT),
    "tsx": replace(_TYPESCRIPT, grammar="tsx"),
    "go": Language("Go", "go", "go", go.facts, go.GoResolver, go.definitions),
    "java": Language("Java", "java", "jvm", jvm.facts, jvm.JvmResolver, jvm.java_definitions),
    "kt": Language("Kotlin", "kotlin", "jvm", jvm.facts, jvm.JvmResolver, jvm.kotlin_definitions),
    "rb": Language("Ruby", "ruby", "ruby", ruby.facts, ruby.RubyResolver, ruby.definitions),
    "rs": Language("Rust", "rust", "rust", rust.facts, rust.RustResolver, rust.definitions),
}


def language_of(path: str) -> Language | None:
    stem, _, ending = path.rpartition(".")
    is_foreign = "node_modules/" in path or stem.endswith(".min")
    return _BY_ENDING.get(ending) if stem and not is_foreign else None

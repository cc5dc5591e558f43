"""Edits to a Python package, chosen with the standard library's parser and none of Hydra's code.

Each generator yields every edit of its kind that it can make, in a random order.
"""

import ast
import re
from collections import Counter
from importlib.util import resolve_name

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class PythonEdits:
    def __init__(self, folder, random):
        self.folder, self.random = folder, random
        self.texts = {
            str(p.relative_to(folder)): p.read_text() for p in sorted(folder.rglob("*.py"))
        }
        self.trees = {path: ast.parse(text) for path, text in self.texts.items()}
        self.paths = {_module(path): path for path in self.texts}
        self.words = Counter(w for text in self.texts.values() for w in re.findall(r"\w+", text))
        self.imports = [each for path in self.texts for each in self._imports_of(path)]
        nodes = {path: list(ast.walk(tree)) for path, tree in self.trees.items()}
        self.calls = {p: [n for n in each if isinstance(n, ast.Call)] for p, each in nodes.items()}
        every = [node for each in nodes.values() for node in each]
        self.defined = Counter(n.name for n in every if isinstance(n, (*_FUNCTIONS, ast.ClassDef)))
        self.methods = [
            (path, member)
            for path, tree in self.trees.items()
            for node in tree.body
            if isinstance(node, ast.ClassDef)
            for member in node.body
            if isinstance(member, _FUNCTIONS) and self.defined[member.name] == 1
            if not member.name.startswith("__") and not member.decorator_list
            if not any(hasattr(kind, member.name) for kind in (str, list, dict, set))
        ]

    def kinds(self):
        """Each with the flag that it should raise, or None if it is harmless."""
        rename, needy, lenient = self._renamed, self._with("extra"), self._with("extra=None")
        return {
            "rename an export": ("removed", (rename(p, n) for p, n, _ in self._imported())),
            "delete an export": ("removed", (self._cut(p, n) for p, n, _ in self._imported())),
            "rename a method": ("removed", (rename(p, n) for p, n in self._called_methods())),
            "delete a module": ("removed", ({p: None} for p, _, _ in self._imported())),
            "require another argument": ("signature", (needy(p, n) for p, n, _ in self._called())),
            "the same, of a method": (
                "signature",
                (needy(p, n) for p, n in self._called_methods()),
            ),
            "drop a parameter in use": ("signature", self._without_parameter()),
            "import an undeclared package": ("dependency", self._appended("import left_pad")),
            "import an importer": ("cycle", self._back_imports("import {}")),
            "read an unlisted variable": ("variable", self._appended(_READ)),
            "rename an export everywhere": (
                None,
                self._everywhere(n for _, n, _ in self._imported()),
            ),
            "rename a method everywhere": (
                None,
                self._everywhere(n for _, n in self._called_methods()),
            ),
            "delete unused code": (None, self._unused()),
            "move a module, and its imports": (None, self._moved_modules()),
            "move an export, and pass it on": (None, self._moved_exports()),
            "add an optional parameter": (None, (lenient(p, n) for p, n, _ in self._called())),
            "reformat a file": (
                None,
                ({p: ast.unparse(self.trees[p])} for p, _, _ in self._imported()),
            ),
            "import a declared package": (
                None,
                self._appended("import left_pad", "requirements.txt", "left-pad"),
            ),
            "import an importer lazily": (None, self._back_imports("def later():\n    import {}")),
            "read a listed variable": (None, self._appended(_READ, ".env.example", "NEW_SETTING=")),
        }

    def _shuffled(self, items):
        items = list(items)
        return self.random.sample(items, len(items))

    def _imports_of(self, path):
        package = (
            _module(path) if path.endswith("__init__.py") else _module(path).rpartition(".")[0]
        )
        for node in self.trees[path].body:
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                if self.paths.get(module, path) != path:
                    yield from ((self.paths[module], each, path) for each in node.names)

    def _imported(self):
        """A file, a definition in it, and a file that imports that."""
        seen = set()
        for path, alias, user in self._shuffled(self.imports):
            found = [n for n in self.trees[path].body if getattr(n, "name", "") == alias.name]
            if len(found) == 1 and not alias.asname and (path, alias.name) not in seen:
                seen.add((path, alias.name))
                yield path, found[0], user

    def _calls(self, path, field, name):
        return [
            call
            for call in self.calls[path]
            if getattr(call.func, field, "") == name
            if all(k.arg for k in call.keywords)
            and not any(isinstance(a, ast.Starred) for a in call.args)
        ]

    def _called(self):
        for path, node, user in self._imported():
            if isinstance(node, _FUNCTIONS) and (calls := self._calls(user, "id", node.name)):
                yield path, node, calls

    def _called_methods(self):
        """Called in any other file, whether or not that imports the class."""
        for path, node in self._shuffled(self.methods):
            others = (p for p, text in self.texts.items() if p != path and node.name in text)
            if any(self._calls(other, "attr", node.name) for other in others):
                yield path, node

    def _replaced(self, path, node, source):
        lines = self.texts[path].split("\n")
        first = min(each.lineno for each in (node, *node.decorator_list))
        lines[first - 1 : node.end_lineno] = [" " * node.col_offset + s for s in source.split("\n")]
        return {path: "\n".join(lines)}

    def _cut(self, path, node):
        return self._replaced(path, node, "pass")

    def _renamed(self, path, node):
        source = re.sub(rf"(def|class) {node.name}\b", r"\g<0>_two", ast.unparse(node), count=1)
        return self._replaced(path, node, source)

    def _with(self, parameter):
        def edit(path, node):
            copy = ast.parse(ast.unparse(node)).body[0]
            copy.args.kwonlyargs.append(ast.arg(parameter.partition("=")[0] + "_setting"))
            copy.args.kw_defaults.append(ast.Constant(None) if "=" in parameter else None)
            return self._replaced(path, node, ast.unparse(copy))

        return edit

    def _without_parameter(self):
        for path, node, calls in self._called():
            copy = ast.parse(ast.unparse(node)).body[0]
            taken = copy.args
            if taken.args and not taken.vararg and not taken.kwarg:
                last, count = taken.args.pop().arg, len(taken.posonlyargs + taken.args)
                taken.defaults = taken.defaults[:-1]
                if any(len(c.args) > count or last in [k.arg for k in c.keywords] for c in calls):
                    yield self._replaced(path, node, ast.unparse(copy))

    def _appended(self, source, other=None, line=""):
        more = {other: f"{(self.folder / other).read_text()}{line}\n"} if other else {}
        for path, _, _ in self._imported():
            yield {path: f"{self.texts[path]}\n{source}\n", **more}

    def _back_imports(self, template):
        for path, _, user in self._imported():
            if not any(each[0] == user and each[2] == path for each in self.imports):
                yield {path: f"{self.texts[path]}\n{template.format(_module(user))}\n"}

    def _substituted(self, word):
        pattern = re.compile(rf"\b{word}\b")
        return {
            p: pattern.sub(f"{word}_two", t) for p, t in self.texts.items() if pattern.search(t)
        }

    def _everywhere(self, nodes):
        """Only of a name that means nothing else: no module, and nothing from another package."""
        modules = {piece for module in self.paths for piece in module.split(".")}
        for node in nodes:
            is_distinctive = re.search("[a-z][_A-Z]", node.name) and node.name not in modules
            if is_distinctive and self.defined[node.name] == 1:
                yield self._substituted(node.name)

    def _unused(self):
        tops = [
            (p, n) for p, tree in self.trees.items() for n in tree.body if isinstance(n, _FUNCTIONS)
        ]
        for path, node in self._shuffled([*tops, *self.methods]):
            if self.words[node.name] == 1:
                yield self._cut(path, node)

    def _moved_modules(self):
        stems = Counter(piece for module in self.paths for piece in module.split("."))
        for path, _, _ in self._imported():
            stem = _module(path).rpartition(".")[2]
            if "_" in stem and stems[stem] == 1 and path.endswith(f"/{stem}.py"):
                edit = self._substituted(stem)
                yield {**edit, f"{path[:-3]}_two.py": edit.get(path, self.texts[path]), path: None}

    def _moved_exports(self):
        """The whole file moves, and the old one passes on every name that it had."""
        for path, _, _ in self._imported():
            if not path.endswith("__init__.py"):
                names = sorted({alias.name for home, alias, _ in self.imports if home == path})
                stub = f"from {_module(path)}_impl import *\n"
                stub += "".join(f"from {_module(path)}_impl import {name}\n" for name in names)
                yield {f"{path[:-3]}_impl.py": self.texts[path], path: stub}


_READ = "import os\nNEW = os.environ['NEW_SETTING']"


def _module(path):
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

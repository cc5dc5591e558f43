"""Code that still uses what a change has removed, or calls it as it used to be called.

Python's and JavaScript's imports are followed exactly. Methods, and everything in the other
languages, are matched by name among the files that import the changed one, since types are unknown.
"""

import builtins
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hydra_channels.escapes import code
from hydra_gateway.tools.analysis.languages import syntax
from hydra_gateway.tools.analysis.languages.contract import Call, Definition, Signature
from hydra_gateway.tools.analysis.outlines import Origin, Outlines
from hydra_gateway.tools.analysis.reports import Breakage

_SELF = {"self", "this", "cls", "Self"}
_GLOBALS = {*dir(builtins), "URL", "Buffer", "process", "fetch", "crypto", "Promise", "console"}
# So many types have these that seeing one called says nothing about whose it is.
_EVERYONES = {name for kind in (str, list, dict, set) for name in dir(kind)} | set(
    """new init close open read write flush send run start stop next call apply bind then catch map
    filter reduce push shift slice concat has delete put size len length each first last match test
    parse load dump log info debug error warn on emit wait cancel set_result contains build clone
    from into iter fmt default toString toJSON forEach indexOf valueOf isEmpty hashCode equals to_s
    to_h to_a is_empty to_string as_str as_ref String Error Close Read Write Len""".split()  # noqa: SIM905
)


class Break(NamedTuple):
    kind: Breakage
    path: str
    problem: str
    user: str


class Callers:
    def __init__(self, old: Outlines, new: Outlines, changed: Sequence[str]) -> None:
        self._old, self._new, self._changed = old, new, set(changed)

    def breaks(self) -> Iterator[Break]:
        old, new = self._old.graph, self._new.graph
        orphans = (
            u for path in self._changed - new.facts.keys() for u in old.importers.get(path, ())
        )
        suspect = {user: set[str]() for user in self._changed} | {user: {"*"} for user in orphans}
        for path in sorted(self._changed & old.facts.keys()):
            if names := self._altered(path):
                for user in sorted(self._concerned(path, names)):
                    suspect.setdefault(user, set()).update(names)
                    yield from self._by_name(path, names, user)
        for user in sorted(suspect.keys() & new.facts.keys()):
            yield from self._by_import(user, suspect[user])

    def _altered(self, path: str) -> set[str]:
        """The names that do not mean what they did. `*` if that could be any of them."""
        old = self._old[path]
        if path not in self._new.graph.facts:
            return set() if old.language.interface else set(old.definitions)
        new = self._new[path]
        names = {
            name for name, each in old.definitions.items() if new.definitions.get(name) != each
        }
        for name, source in old.interface.exports.items():
            if new.interface.exports.get(name) != source or source in names:
                names.add("*" if name.partition(".")[0] == "default" else name)
        names |= old.interface.imported.keys() - new.interface.imported.keys()
        return names | ({"*"} if set(old.interface.stars) - set(new.interface.stars) else set())

    def _concerned(self, path: str, names: set[str]) -> set[str]:
        """Importers that mention one of the names, and those of any that may pass it on."""
        old, new = self._old.graph, self._new.graph
        mention = re.compile("|".join(re.escape(name) for name in names))
        found, seen, frontier = {path} & new.facts.keys(), {path}, {path}
        while frontier:
            near = {u for graph in (old, new) for p in frontier for u in graph.importers.get(p, ())}
            near = (near & new.facts.keys()) - seen
            self._new.load(near)
            naming = {user for user in near if mention.search(self._new[user].text)}
            if "*" in names and path in frontier:
                naming = near
            starring = {u for u in near if re.search(r"(import|export) \*|::\*", self._new[u].text)}
            found |= naming
            seen |= near
            frontier = naming | starring
        return found

    def _by_import(self, user: str, names: set[str]) -> Iterator[Break]:
        """Follows the uses that are new, and those that touch one of the names."""
        known: set[Origin | None] | None = None
        existed = user in self._old.graph.facts
        earlier = set(self._old[user].interface.uses if existed else ())
        for use in dict.fromkeys(self._new[user].interface.uses):
            if use in earlier and names.isdisjoint(("*", *use.names)):
                continue
            if not (now := self._new.follow(user, use)):
                continue
            then = self._old.follow(user, use) if existed else None
            if now.is_missing:
                if known is None:
                    known = {self._old.follow(user, each) for each in earlier}
                if now not in known:
                    was_there = then and not then.is_missing
                    problem = self._gone(now.path, now.name) if was_there else _absent(now.name)
                    module = f"{now.path.removesuffix('__init__.py')}{now.name}.py"
                    if module in self._changed and module not in self._new.graph.facts:
                        yield Break(Breakage.REMOVED, module, "is gone, but still imported", user)
                    else:
                        yield Break(Breakage.REMOVED, now.path, problem, user)
            elif (
                then
                and use.call
                and self._misfits(use.call, then.definitions, now.definitions, user)
            ):
                problem = _signature_change(now.name, then.definitions, now.definitions)
                yield Break(Breakage.SIGNATURE, now.path, problem, user)

    def _by_name(self, path: str, names: set[str], user: str) -> Iterator[Break]:
        outline, old = self._new[user], self._old[path]
        if outline.language.family != old.language.family:
            return
        is_exact = bool(outline.language.interface)
        for name, receiver, call in set(
            syntax.references(outline.root, outline.language.grammar, names)
        ):
            before = old.definitions.get(name, [])
            if is_exact and not receiver:
                face = outline.interface
                if user != path or name in face.locals or name in face.imported or name in _GLOBALS:
                    continue
                before = [each for each in before if not each.owner]
                before = before or [Definition(name)] * (name in old.interface.imported)
                after = [each for each in outline.definitions.get(name, ()) if not each.owner]
                if not after and (face.stars or name in face.exports):
                    continue
            else:
                before = [d for d in before if self._may_mean(d, receiver, call, user)]
                after = self._within_reach(before, receiver, user, path) if before else []
            if before and not after:
                yield Break(Breakage.REMOVED, path, self._gone(path, name), user)
            elif call and self._misfits(call, before, after, user):
                yield Break(Breakage.SIGNATURE, path, _signature_change(name, before, after), user)

    def _may_mean(self, member: Definition, receiver: str, call: Call | None, user: str) -> bool:
        outline = self._new[user]
        if not member.owner:
            return not outline.language.interface
        if receiver == member.owner:
            return True
        if member.name.startswith("__") or (receiver and receiver in outline.interface.imported):
            return False
        knows_owner = bool(re.search(rf"\b{re.escape(member.owner)}\b", outline.text))
        if receiver in _SELF:
            return knows_owner and bool(member.signature or call)
        if member.name in _EVERYONES or not (
            call or (receiver and outline.language.family == "ruby")
        ):
            return False
        if not receiver and outline.language.family in ("go", "rust"):
            return False
        return knows_owner or bool(re.search("[a-z][_A-Z]", member.name))

    def _within_reach(
        self, before: list[Definition], receiver: str, user: str, path: str
    ) -> list[Definition]:
        """Whatever the name could mean now, such as a method that has moved to a base class."""
        graph, name = self._new.graph, before[0].name
        homes = [each for each in (path, user) if each in graph.facts]
        reach = {*homes, *(other for each in homes for other in graph.links[each].imports)}
        if graph.languages[user].family == "go":  # A method may move to any file of its package.
            reach |= self._changed
        self._new.load(reach)
        outlines = (self._new[each] for each in sorted(reach) if each in graph.facts)
        found = [
            d
            for each in outlines
            if name in each.text or name == "new"
            for d in each.definitions.get(name, ())
        ]
        if graph.languages[user].interface:
            found = [each for each in found if each.owner]
        owners = {each.owner for each in before}
        is_certain = receiver in owners or (receiver in _SELF and user == path and len(owners) == 1)
        own = [each for each in found if each.owner in owners and is_certain]
        return own or found

    def _misfits(
        self, call: Call, before: Sequence[Definition], after: Sequence[Definition], user: str
    ) -> bool:
        fitted = [
            each.signature for each in before if each.signature and each.signature.takes(call)
        ]
        if not fitted or not after:
            return False
        return not any(
            not new
            or (new.takes(call) and (user in self._changed or _in_order(fitted[0], new, call)))
            for new in (each.signature for each in after)
        )

    def _gone(self, path: str, name: str) -> str:
        if path not in self._new.graph.facts:
            return "is gone, but still used"
        if path in self._old.graph.facts:
            old, new = self._old[path].definitions, self._new[path].definitions
            shape = [each[1:] for each in old.get(name, ())]
            fresh = [n for n in new.keys() - old.keys() if [each[1:] for each in new[n]] == shape]
            if len(fresh) == 1:
                return f"{code(name)} is gone, perhaps renamed to {code(fresh[0])}, but still used"
        return f"{code(name)} is gone, but still used"


def _in_order(old: Signature, new: Signature, call: Call) -> bool:
    """Whether a call's arguments still land on the same parameters after a change of order."""
    pairs = zip(old.positional[: call.positional], new.positional, strict=False)
    return not any(was != now and was in new.positional for was, now in pairs)


def _absent(name: str) -> str:
    return f"has no {code(name)}, which is imported from it"


def _signature_change(name: str, before: Sequence[Definition], after: Sequence[Definition]) -> str:
    old = next((each for each in before if each not in after), before[0])
    new = next((each for each in after if each.owner == old.owner), after[0])
    was, now = _signature_text(name, old), _signature_text(name, new)
    return f"{was} is now {now}, and a call no longer fits"


def _signature_text(name: str, definition: Definition) -> str:
    """A signature as text, without default values, which could be secrets."""
    if not (signature := definition.signature):
        return code(name)
    names = (*signature.positional, *sorted(signature.keywords - set(signature.positional)))
    listed = [each + ("" if each in signature.required else "?") for each in names]
    return code(f"{name}({', '.join(listed + ['…'] * signature.any_positional)})")

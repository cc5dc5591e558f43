"""What a language has to provide, and the terms in which it does."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ast_grep_py import SgNode

from hydra_channels.frozen import frozen
from hydra_gateway.tools.analysis.sources import Files


class Import(NamedTuple):
    target: str
    name: str = ""
    """What is taken from it, where that helps to find the file."""
    eager: bool = True
    """It runs when the file is loaded, so it can close a cycle."""
    optional: bool = False
    """The code copes without it, or it may be no import at all."""


class Facts(NamedTuple):
    """What the map needs of one file. It depends on the contents only, so it can be cached."""

    imports: tuple[Import, ...] = ()
    variables: tuple[str, ...] = ()
    namespace: str = ""
    declares: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()
    """These three are for languages whose files use each other with no import."""
    tests_itself: bool = False


class Found(NamedTuple):
    """Where an import leads. With nothing set, to the standard library or to nowhere known."""

    files: tuple[str, ...] = ()
    package: str = ""
    missing: bool = False
    """It names a file of the project that is not there."""


class Resolver(Protocol):
    def resolve(self, path: str, wanted: Import) -> Found: ...

    def neighbours(self, path: str, facts: Facts) -> Iterable[str]:
        """The files that it uses without importing them."""


class Call(NamedTuple):
    positional: int
    keywords: frozenset[str] = frozenset()


class Signature(NamedTuple):
    positional: tuple[str, ...]
    required: frozenset[str]
    keywords: frozenset[str] = frozenset()
    """The parameters that can be given by name."""
    any_positional: bool = False
    any_keyword: bool = False

    def takes(self, call: Call) -> bool:
        filled = set(self.positional[: call.positional])
        return (
            (self.any_positional or call.positional <= len(self.positional))
            and (self.any_keyword or call.keywords <= self.keywords - filled)
            and self.required <= filled | call.keywords
        )


class Definition(NamedTuple):
    name: str
    owner: str = ""
    """The class or type that it is a member of."""
    signature: Signature | None = None


class Use(NamedTuple):
    """`target` as an import spells it, and then the names that are looked up in it, in turn."""

    target: str
    names: tuple[str, ...] = ()
    call: Call | None = None


@dataclass
class Interface:
    """What a module offers and takes, in a language where imports say exactly that."""

    exports: dict[str, str | Use] = field(default_factory=dict)
    """Each is a name defined here, or something passed on from another module."""
    stars: list[str] = field(default_factory=list)
    """Modules that it passes on whole."""
    is_open: bool = False
    """It makes exports in some way that cannot be read."""
    imported: dict[str, Use] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    locals: set[str] = field(default_factory=set)
    """Names that are also given to parameters or variables, so a mention proves nothing."""


@frozen
class Language:
    name: str
    grammar: str
    family: str
    """Languages of one family import each other, and share manifests."""
    facts: Callable[[str, str], Facts]
    """Reads the facts from a file's text and the grammar."""
    resolver: Callable[[Files, Mapping[str, Facts]], Resolver]
    definitions: Callable[[SgNode], Iterable[Definition]]
    interface: Callable[[SgNode], Interface] | None = None

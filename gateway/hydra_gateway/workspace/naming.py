"""A readable branch name, from the words that began the work."""

import re
import unicodedata
from collections.abc import Collection
from itertools import count

from hydra_gateway.workspace.git import Git

_FILLER = re.compile(
    "a|an|and|are|at|be|by|can|could|do|does|for|from|how|i|in|into|is|it|its|me|my|of|on|or|our"
    "|please|pls|so|that|the|this|to|we|what|when|why|with|would|you"
)


def branch_name(git: Git, text: str, used: Collection[str]) -> str:
    plain = unicodedata.normalize("NFKD", text[:500]).encode("ascii", "ignore").decode().lower()
    words = [word[:16] for word in re.findall("[a-z0-9]+", plain) if not _FILLER.fullmatch(word)]
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").splitlines()
    # Git cannot have both a branch called hydra and branches under hydra/.
    stem = ("hydra-" if "refs/heads/hydra" in refs else "hydra/") + ("-".join(words[:4]) or "work")
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(n for n in names if n not in used and not any(r.endswith(f"/{n}") for r in refs))

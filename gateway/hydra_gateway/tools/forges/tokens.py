"""What a classic GitHub token's scopes leave out, in words for `init` and `doctor`."""

from collections.abc import Collection

NO_WORKFLOW = (
    "GITHUB_TOKEN lacks the scope workflow, so GitHub refuses a push that changes a file in "
    ".github/workflows. For the token of gh, run: gh auth refresh -s workflow"
)
NO_REPO = "GITHUB_TOKEN lacks the scope repo. Add it in GitHub's Developer settings."


def scope_gaps(scopes: Collection[str] | None) -> list[str]:
    """Other kinds of token have no scopes, and do not say what they may do."""
    needed = {"repo": NO_REPO, "workflow": NO_WORKFLOW}
    return [text for scope, text in needed.items() if scopes is not None and scope not in scopes]

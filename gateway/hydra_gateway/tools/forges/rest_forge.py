"""What GitHub's API and Gitea's have in common, the second being modelled on the first."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from hydra_channels.escapes import shorten
from hydra_gateway.tools.forges.api import ForgeApi, is_refusal
from hydra_gateway.tools.forges.job_logs import excerpt
from hydra_gateway.tools.forges.protocol import (
    Check,
    CiState,
    Comment,
    ForgeError,
    Issue,
    Pull,
    Verdict,
)

FAILED = (
    "failure", "error", "timed_out", "cancelled", "action_required", "startup_failure", "stale",
)  # fmt: skip
LONGEST_TITLE, LONGEST_BODY = 250, 65_000  # Both forges take a little more.
_LARGEST_PICTURE, _LOG_END = 20 * 2**20, 2 * 2**20


class RestForge(ABC):
    def __init__(self, api: ForgeApi, repository: str) -> None:
        self.name, self.repository = api.server.name, repository
        self.missing_token = "" if api.server.token else api.server.token_setting
        self._api, self._root = api, f"/repos/{repository}"

    async def login(self) -> str:
        return await self._api.login()

    async def default_branch(self) -> str:
        return str((await self._api.get(self._root))["default_branch"])

    async def issue(self, number: int) -> Issue:
        found = await self._api.get(f"{self._root}/issues/{number}")
        said = await self._api.pages(f"{self._root}/issues/{number}/comments")
        pictures = (address for each in (found, *said) for address in self._pictures_in(each))
        return replace(
            _issue(found),
            comments=tuple(
                comment("comment", each, pictures=tuple(self._pictures_in(each))) for each in said
            ),
            pictures=tuple(dict.fromkeys(pictures)),
        )

    async def issues(self, label: str) -> list[Issue]:
        found = await self._api.pages(f"{self._root}/issues", state="open", labels=label)
        # Gitea lists every issue when it knows no such label.
        return [
            each
            for each in map(_issue, found)
            if not each.is_pull and label.lower() in map(str.lower, each.labels)
        ]

    async def picture(self, address: str) -> bytes:
        if not self._serves(address):
            raise ForgeError(f"That picture is not on {self.name}.")
        return await self._api.download(address, _LARGEST_PICTURE)

    async def branch_ci(self, branch: str) -> CiState:
        newest = (await self._api.get(f"{self._root}/branches/{quote(branch)}"))["commit"]
        return await self.ci(newest.get("sha") or newest["id"])

    async def pull(self, number: int) -> Pull:
        return self._pull(await self._api.get(f"{self._root}/pulls/{number}"))

    @abstractmethod
    async def ci(self, commit: str) -> CiState: ...

    @abstractmethod
    def _pictures_in(self, text: Any) -> Iterable[str]: ...

    @abstractmethod
    def _serves(self, address: str) -> bool:
        """Whether the forge keeps pictures there. Anyone can write an address into an issue."""

    @abstractmethod
    def _has_conflicts(self, pull: Any) -> bool: ...

    async def _create_pull(
        self, branch: str, base: str, title: str, body: str, **more: object
    ) -> Pull:
        wanted = {"title": shorten(title, LONGEST_TITLE), "body": body[:LONGEST_BODY], **more}
        path = f"{self._root}/pulls"
        try:
            return self._pull(
                await self._api.send("POST", path, wanted | {"head": branch, "base": base})
            )
        except ForgeError as error:
            if error.status in (409, 422) or error.status >= 500:
                head = f"{self.repository.partition('/')[0]}:{branch}"
                for each in map(self._pull, await self._api.pages(path, state="open", head=head)):
                    if (each.head_branch, each.base_branch, each.fork_url) == (branch, base, None):
                        return each
            raise

    async def _statuses(self, commit: str) -> list[Check]:
        found = []
        path = f"{self._root}/commits/{commit}/status"
        for each in await self._api.optional(path, "statuses") or ():
            state, url = each.get("state") or each["status"], each.get("target_url") or ""
            if url.startswith("/"):
                url = "/".join(self._api.server.site.split("/")[:3]) + url
            said = each.get("description") or ""
            found.append(Check(each["context"], state != "pending", state in FAILED, said, url))
        return found

    async def _log_of(self, job: object) -> str:
        try:
            path = f"{self._root}/actions/jobs/{job}/logs"
            log = await self._api.download(path, _LOG_END, keep_end=True)
        except ForgeError as error:
            # A log expires, and a job that never started has none.
            if is_refusal(error) or error.status >= 500:
                return ""
            raise
        return excerpt(log.decode(errors="replace"))

    async def _comment_below(self, number: int, to: Comment, text: str) -> None:
        """Reply where the forge has no threads, by quoting."""
        body = f"> {shorten(to.text, 200)}\n\n{text}"
        await self._api.send("POST", f"{self._root}/issues/{number}/comments", {"body": body})

    def _pull(self, answer: Any) -> Pull:
        head, base = answer["head"], answer["base"]
        source = head.get("repo") or {}
        is_fork = source.get("full_name", "").lower() != base["repo"]["full_name"].lower()
        return Pull(
            answer["number"],
            answer["html_url"],
            answer.get("title") or "",
            answer.get("body") or "",
            answer["state"] == "open",
            head["sha"],
            head["ref"],
            source.get("clone_url", "") if is_fork else None,
            base["ref"],
            bool(answer.get("merged") or answer.get("merged_at")),
            bool(answer.get("draft")),
            self._has_conflicts(answer),
        )


def author_of(answer: Any) -> str:
    return str((answer.get("user") or {}).get("login") or "someone")


def comment(kind: str, answer: Any, **more: Any) -> Comment:
    user = answer.get("user") or {}
    return Comment(
        f"{kind}-{answer['id']}",
        author_of(answer),
        answer.get("body") or "",
        answer.get("html_url") or "",
        answer.get("path") or "",
        hunk=answer.get("diff_hunk") or "",
        by_bot=user.get("type") == "Bot" or user.get("id", 0) < -1,  # Gitea's Actions is -2.
        **more,
    )


def newest_verdicts(reviews: Iterable[tuple[Any, bool | None]]) -> tuple[Verdict, ...]:
    """From reviews in order, each with whether it approves, or None if it was dismissed."""
    newest = {author_of(review): (review, approves) for review, approves in reviews}
    return tuple(
        Verdict(author, approves, review.get("commit_id") or "")
        for author, (review, approves) in newest.items()
        if approves is not None
    )


def _issue(answer: Any) -> Issue:
    labels = answer.get("labels") or ()
    return Issue(
        answer["number"],
        answer["html_url"],
        answer["title"],
        answer.get("body") or "",
        author_of(answer),
        answer["state"] == "open",
        bool(answer.get("pull_request")),
        tuple(each if isinstance(each, str) else each["name"] for each in labels),
    )

"""A repository on GitHub, or on GitHub Enterprise."""

import html
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from hydra_channels.escapes import escape, shorten
from hydra_gateway.tools.forges.protocol import (
    Check,
    CiState,
    Comment,
    Discussion,
    Failure,
    ForgeError,
    Pull,
)
from hydra_gateway.tools.forges.rest_forge import FAILED, RestForge, comment, newest_verdicts

_PICTURE = re.compile(r'<img\b(?![^<>]*\bclass="emoji")[^<>]*?\ssrc="([^"<]+)"')
_USER_CONTENT = re.compile(r"https://[\w-]+\.githubusercontent\.com/")
_APPROVES = {"APPROVED": True, "CHANGES_REQUESTED": False, "DISMISSED": None}
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")  # Anyone can approve in a public repository.
_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commit",
    "rebase": "allow_rebase_merge",
}
_MARK_READY = (
    "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) "
    "{ clientMutationId } }"
)


class GitHub(RestForge):
    async def ci(self, commit: str) -> CiState:
        """Checks of both kinds: check runs, and the older commit statuses.

        A workflow whose later jobs have not begun, or that could not start, shows only as a run.
        A fine-grained token can be allowed those runs, but not check runs.
        """
        root = self._root
        jobs = await self._api.optional(f"{root}/commits/{commit}/check-runs", "check_runs")
        runs = await self._api.optional(f"{root}/actions/runs", "workflow_runs", head_sha=commit)
        # The list starts with the newest, which replaces an earlier run of the same workflow.
        newest = {(each["workflow_id"], each["event"]): each for each in reversed(runs or ())}
        replaced = {
            each.get("check_suite_id") for each in runs or () if each not in newest.values()
        }
        current = [each for each in jobs or () if _suite_of(each) not in replaced - {None}]
        checks = [_check(each, "job" if _is_actions(each) else "check") for each in current]
        for run in reversed(newest.values()):
            own = [each for each in current if _suite_of(each) == run.get("check_suite_id")]
            if not own or (run["status"] != "completed" and all(map(_is_over, own))):
                checks.append(_check(run, "run"))
        return CiState(commit, (*checks, *await self._statuses(commit)))

    async def failure(self, commit: str, check: Check) -> Failure:
        kind, _, number = check.source.partition(" ")
        notes, log = None, ""
        if kind in ("check", "job"):
            notes = await self._api.optional(f"{self._root}/check-runs/{number}/annotations")
        if kind == "job":  # A job has the id of its check run.
            log = await self._log_of(number)
        elif kind == "run":
            jobs = await self._api.optional(f"{self._root}/actions/runs/{number}/jobs", "jobs")
            failed = [each for each in jobs or () if each["conclusion"] == "failure"][:3]
            log = "\n\n".join([f"{j['name']}:\n{await self._log_of(j['id'])}" for j in failed])
        errors = [each for each in notes or () if each["annotation_level"] == "failure"]
        return Failure(check, tuple(filter(None, map(_annotation, errors))), log)

    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        return await self._create_pull(branch, base, title, body, draft=draft)

    async def mark_ready(self, number: int) -> None:
        """The REST API cannot do this."""
        node = (await self._api.get(f"{self._root}/pulls/{number}"))["node_id"]
        address = self._api.server.api.removesuffix("/v3") + "/graphql"
        asked = {"query": _MARK_READY, "variables": {"id": node}}
        if errors := (await self._api.send("POST", address, asked)).get("errors"):
            raise ForgeError(escape(f"GitHub refused: {shorten(errors[0]['message'], 300)}"))

    async def discussion(self, number: int) -> Discussion:
        pull = f"{self._root}/pulls/{number}"
        reviews = [r for r in await self._api.pages(f"{pull}/reviews") if r["state"] != "PENDING"]
        said = [comment("review", each) for each in reviews]
        for each in await self._api.pages(f"{pull}/comments"):
            line = each.get("line") or each.get("original_line") or 0
            first = each.get("in_reply_to_id") or each["id"]  # A reply cannot be replied to.
            said.append(comment("line", each, line=line, thread=first))
        general = await self._api.optional(f"{self._root}/issues/{number}/comments")
        said += (comment("comment", each) for each in general or ())
        verdicts = newest_verdicts(
            (each, _APPROVES[each["state"]])
            for each in reviews
            if each["state"] in _APPROVES and each["author_association"] in _INSIDERS
        )
        return Discussion(tuple(each for each in said if each.text.strip()), verdicts)

    async def reply(self, number: int, to: Comment, text: str) -> None:
        if to.thread:
            path = f"{self._root}/pulls/{number}/comments/{to.thread}/replies"
            await self._api.send("POST", path, {"body": text})
        else:
            await self._comment_below(number, to, text)

    async def merge_method(self, base: str) -> str:
        settings = await self._api.get(self._root)
        allowed = [method for method, key in _METHODS.items() if settings.get(key, True)]
        for rule in await self._api.optional(f"{self._root}/rules/branches/{quote(base)}") or ():
            ruled = (rule.get("parameters") or {}).get("allowed_merge_methods") or allowed
            if rule["type"] == "required_linear_history":
                ruled = ["squash", "rebase"]
            if rule["type"] == "merge_queue":
                raise ForgeError("That branch has a merge queue, which is joined on GitHub.")
            allowed = [each for each in allowed if each in ruled]
        if not allowed:
            raise ForgeError("The repository allows no way of merging into that branch.")
        return allowed[0]

    async def merge(self, number: int, commit: str, method: str) -> None:
        wanted = {"sha": commit, "merge_method": method}
        await self._api.send("PUT", f"{self._root}/pulls/{number}/merge", wanted)

    def _pictures_in(self, text: Any) -> Iterable[str]:
        addresses = map(html.unescape, _PICTURE.findall(text.get("body_html") or ""))
        return filter(self._serves, addresses)

    def _serves(self, address: str) -> bool:
        site = self._api.server.site
        own = (
            f"{site}/user-attachments/",
            f"{site}/storage/",
            site.replace("//", "//media.") + "/",
        )
        is_own = address.startswith(own) and "/../" not in address
        return is_own or bool(_USER_CONTENT.match(address))

    def _has_conflicts(self, pull: Any) -> bool:
        return pull.get("mergeable") is False


def _is_actions(check_run: Any) -> bool:
    return (check_run.get("app") or {}).get("slug") == "github-actions"


def _suite_of(check_run: Any) -> int:
    return int((check_run.get("check_suite") or {}).get("id", 0))


def _is_over(run: Any) -> bool:
    return bool(run["status"] == "completed")


def _check(run: Any, kind: str) -> Check:
    output = run.get("output") or {}
    return Check(
        run.get("name") or "CI",
        _is_over(run),
        run.get("conclusion") in FAILED,
        "\n".join(filter(None, (output.get(key) for key in ("title", "summary", "text")))),
        run.get("html_url") or "",
        f"{kind} {run['id']}",
    )


def _annotation(note: Any) -> str:
    message = note.get("message") or ""
    if note["path"] == ".github":  # What Actions gives when no file is meant.
        return "" if message.startswith("Process completed with exit code") else message
    return f"{note['path']}:{note['start_line']}: {message}"

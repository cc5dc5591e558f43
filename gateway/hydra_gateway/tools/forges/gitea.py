"""A repository on Gitea, or on its fork Forgejo."""

import re
from collections.abc import Iterable
from typing import Any

from hydra_gateway.tools.forges.protocol import (
    Check,
    CiState,
    Comment,
    Discussion,
    Failure,
    ForgeError,
    Pull,
)
from hydra_gateway.tools.forges.rest_forge import RestForge, comment, newest_verdicts

_PICTURE = re.compile(r"\.(png|jpe?g|gif|webp)$", re.IGNORECASE)
_UUID = "[0-9a-f-]{36}"
_DRAFT = re.compile(r"^(?:WIP:|\[WIP\])\s*", re.IGNORECASE)
_APPROVES = {"APPROVED": True, "REQUEST_CHANGES": False}
_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commits",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}


class Gitea(RestForge):
    async def ci(self, commit: str) -> CiState:
        return CiState(commit, tuple(await self._statuses(commit)))

    async def failure(self, commit: str, check: Check) -> Failure:
        """Only Gitea's own Actions have a log, and only where the API gives it out."""
        if "/actions/runs/" in check.url:
            runs = f"{self._root}/actions/runs"
            for run in await self._api.optional(runs, "workflow_runs", head_sha=commit) or ():
                for job in await self._api.optional(f"{runs}/{run['id']}/jobs", "jobs") or ():
                    if _job_page(job.get("html_url") or "") == _job_page(check.url):
                        return Failure(check, log=await self._log_of(job["id"]))
        return Failure(check)

    async def open_pull(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        return await self._create_pull(branch, base, "WIP: " * draft + title, body)

    async def mark_ready(self, number: int) -> None:
        title = _DRAFT.sub("", (await self.pull(number)).title)
        await self._api.send("PATCH", f"{self._root}/pulls/{number}", {"title": title})

    async def discussion(self, number: int) -> Discussion:
        path, said = f"{self._root}/pulls/{number}/reviews", []
        reviews = [each for each in await self._api.pages(path) if each["state"] != "PENDING"]
        for review in reviews:
            said.append(comment("review", review))
            if review["comments_count"]:
                for each in await self._api.get(f"{path}/{review['id']}/comments"):
                    # Its thread is its line, which is negative on the old side of the diff.
                    line = each["position"] or -each["original_position"]
                    more = {"line": abs(line), "thread": line, "resolved": bool(each["resolver"])}
                    said.append(comment("line", each, **more))
        general = await self._api.optional(f"{self._root}/issues/{number}/comments")
        said += (comment("comment", each) for each in general or ())
        verdicts = newest_verdicts(
            (each, None if each["dismissed"] else _APPROVES[each["state"]])
            for each in reviews
            if each["state"] in _APPROVES and each["official"]
        )
        return Discussion(tuple(each for each in said if each.text.strip()), verdicts)

    async def reply(self, number: int, to: Comment, text: str) -> None:
        if to.thread:
            side = "new_position" if to.thread > 0 else "old_position"
            review = {
                "event": "COMMENT",
                "comments": [{"path": to.path, side: to.line, "body": text}],
            }
            await self._api.send("POST", f"{self._root}/pulls/{number}/reviews", review)
        else:
            await self._comment_below(number, to, text)

    async def merge_method(self, base: str) -> str:
        settings = await self._api.get(self._root)
        allowed = [method for method, key in _METHODS.items() if settings.get(key)]
        if not allowed:
            raise ForgeError("The repository allows no way of merging.")
        usual = settings.get("default_merge_style")
        return str(usual if usual in allowed else allowed[0])

    async def merge(self, number: int, commit: str, method: str) -> None:
        deletes = (await self._api.get(self._root)).get("default_delete_branch_after_merge", False)
        wanted = {"Do": method, "head_commit_id": commit, "delete_branch_after_merge": deletes}
        await self._api.send("POST", f"{self._root}/pulls/{number}/merge", wanted)

    def _pictures_in(self, text: Any) -> Iterable[str]:
        """Those attached to it. Its words might name one that only the token may see."""
        attached = (each for each in text.get("assets") or () if _PICTURE.search(each["name"]))
        return (f"{self._api.server.site}/attachments/{each['uuid']}" for each in attached)

    def _serves(self, address: str) -> bool:
        return bool(
            re.fullmatch(f"{re.escape(self._api.server.site)}/attachments/{_UUID}", address)
        )

    def _has_conflicts(self, pull: Any) -> bool:
        """Gitea says the same of a draft, and for a moment after each push."""
        return pull["state"] == "open" and not (pull["mergeable"] or pull.get("draft"))


def _job_page(address: str) -> str:
    return address.partition("/actions/runs/")[2]

"""A repository on a real Gitea. The tests play its other users, and the runner of its Actions."""

import asyncio
import time
import uuid
from pathlib import Path

import httpx

from tests.support.coding import git

PASSWORD = "loopback-only"
USERS = ("rev", "stranger")
WORKFLOW = {
    ".gitea/workflows/ci.yml": "name: CI\non: [pull_request]\njobs:\n"
    "  types:\n    runs-on: rig\n    steps:\n      - run: mypy\n"
}


class Gitea:
    """One private repository there, with the same ways to play other people as the GitHub has."""

    name, own_login = "Gitea", "acme"

    def __init__(self, server):
        self.url, self._tokens, name = (
            server["url"],
            server["tokens"],
            f"shop-{uuid.uuid4().hex[:8]}",
        )
        self.token, self.repository = self._tokens["acme"], f"acme/{name}"
        self.clone_url = f"{self.url}/{self.repository}.git"
        self.bare = Path(server["repositories"], f"{self.repository}.git")
        self.settings = {"GITEA_URL": self.url, "GITEA_TOKEN": self.token}
        self._client = httpx.AsyncClient(base_url=self.url, timeout=60, trust_env=False)
        self._runner = None

    async def __aenter__(self):
        wanted = {"name": self.repository.partition("/")[2], "private": True}
        await self.call("POST", "/user/repos", json=wanted)
        for user, permission in zip(USERS, ("write", "read"), strict=True):
            await self.call("PUT", f"collaborators/{user}", json={"permission": permission})
        return self

    async def __aexit__(self, *exc):
        await self._client.aclose()

    async def call(self, method, path, by="acme", **how):
        path = path if path.startswith("/") else f"/repos/{self.repository}/{path}".rstrip("/")
        headers = {"Authorization": f"token {self._tokens[by]}"}
        response = await self._client.request(method, f"/api/v1{path}", headers=headers, **how)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def push(self, clone, *refs):
        git(clone, "push", "--quiet", self.clone_url.replace("//", f"//rev:{PASSWORD}@"), *refs)

    def tip(self, branch):
        return git(self.bare, "rev-parse", f"refs/heads/{branch}")

    async def pull(self, number):
        found = await self.call("GET", f"pulls/{number}")
        return {key: found[key] for key in ("title", "body", "draft", "merged")}

    async def allow_only(self, method):
        keys = {"merge": "allow_merge_commits", "squash": "allow_squash_merge"}
        others = ("allow_rebase", "allow_rebase_explicit", "allow_fast_forward_only_merge")
        allowed = dict.fromkeys((*keys.values(), *others), False) | {keys[method]: True}
        await self.call("PATCH", "", json={"has_pull_requests": True, **allowed})

    async def comment(self, number, text, by="rev"):
        await self.call("POST", f"issues/{number}/comments", by, json={"body": text})

    async def review(self, number, verdict, text="", lines=(), by="rev"):
        event = {"approve": "APPROVED", "object": "REQUEST_CHANGES", "comment": "COMMENT"}[verdict]
        comments = [{"path": path, "new_position": at, "body": body} for path, at, body in lines]
        review = {"event": event, "body": text, "comments": comments}
        await self.call("POST", f"pulls/{number}/reviews", by, json=review)

    async def open_issue(self, title, text, label=None, picture=None, by="rev"):
        labels = []
        if label:
            known = {each["name"]: each for each in await self.call("GET", "labels")}
            new = {"name": label, "color": "#ff0000"}
            labels = [(known.get(label) or await self.call("POST", "labels", json=new))["id"]]
        wanted = {"title": title, "body": text, "labels": labels}
        number = (await self.call("POST", "issues", by, json=wanted))["number"]
        if picture:
            files = {"attachment": ("crash.png", picture)}
            await self.call("POST", f"issues/{number}/assets", by, files=files)
        return number

    async def report(self, commit, name, state):
        """As a CI service outside the forge does."""
        await self.call("POST", f"statuses/{commit}", json={"context": name, "state": state})

    async def run_job(self, commit, log, *, passes):
        """Take the job of `WORKFLOW` for that commit, and report this log for it."""
        if not self._runner:
            token = (await self.call("POST", "actions/runners/registration-token"))["token"]
            asked = {"name": "rig", "token": token, "labels": ["rig"], "version": "v0.2.13"}
            runner = (await self._as_runner("Register", asked))["runner"]
            self._runner = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        for _ in range(300):
            task = (await self._as_runner("FetchTask", {})).get("task")
            if task and task["context"]["event"]["pull_request"]["head"]["sha"] == commit:
                break
            await asyncio.sleep(0.1)
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        await self._as_runner("UpdateLog", {"taskId": task["id"], "rows": rows, "noMore": True})
        result = "RESULT_SUCCESS" if passes else "RESULT_FAILURE"
        state = {"id": task["id"], "result": result, "stoppedAt": now}
        await self._as_runner("UpdateTask", {"state": state})

    async def _as_runner(self, method, body):
        path = f"/api/actions/runner.v1.RunnerService/{method}"
        response = await self._client.post(path, json=body, headers=self._runner)
        assert response.is_success, response.text
        return response.json()

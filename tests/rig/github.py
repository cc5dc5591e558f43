"""A loopback stand-in for GitHub: the REST API for pull requests, and real git over HTTP."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import psutil
from aiohttp import web

from tests.rig.loopback import LoopbackServer

REPOSITORY = "acme/shop"
PAGE = 2  # Far below what is asked for, as GitHub is free to be, so that paging is always needed.


class GitHub(LoopbackServer):
    token = "ghp_rigLoopbackTokenNotARealSecret"

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root, self.bare = root, root / f"{REPOSITORY}.git"
        self.pulls: dict[int, dict] = {}
        self.comments: dict[str, list[dict]] = defaultdict(
            list
        )  # By path, such as pulls/7/reviews.
        self.check_runs: dict[str, list[dict]] = defaultdict(list)  # By commit.
        self.refusals: list[dict[str, str]] = []  # Headers of 403s to give next.
        self.scopes: str | None = "repo, workflow"  # None for a fine-grained token.
        self.workflow_runs: dict[str, list[dict]] = defaultdict(list)  # By commit.
        self.serves_a_page = False  # As the site does, and a captive portal.
        self.calls: list[str] = []
        self.command_lines: list[
            str
        ] = []  # Of the git processes that were alive during a transfer.
        self.large_files: dict[str, bytes] = {}  # Git LFS objects, by their hash.
        self.app.router.add_route("*", f"/{REPOSITORY}.git/info/lfs/objects/{{oid}}", self._lfs)
        self.app.router.add_get("/user", self._user)
        self.app.router.add_route("*", f"/repos/{REPOSITORY}{{rest:.*}}", self._api)
        self.app.router.add_route("*", f"/{REPOSITORY}.git/{{rest:.*}}", self._git)

    @property
    def clone_url(self) -> str:
        return f"{self.url}/{REPOSITORY}.git"

    def tip(self, branch: str) -> str:
        return self._run("rev-parse", f"refs/heads/{branch}")

    def open_pull(
        self, number: int, branch: str, title: str, body: str, base: str = "main"
    ) -> dict:
        self.pulls[number] = {"branch": branch, "title": title, "body": body, "into": base}
        return self._pull(number)

    def _run(self, *arguments: str) -> str:
        return subprocess.check_output(["git", "-C", self.bare, *arguments], text=True).strip()

    def _pull(self, number: int) -> dict:
        stored, repository = self.pulls[number], {"full_name": REPOSITORY}
        commit = self.tip(stored["branch"])
        self._run("update-ref", f"refs/pull/{number}/head", commit)
        return {
            "state": "open",
            **stored,
            "number": number,
            "html_url": f"https://github.example/{REPOSITORY}/pull/{number}",
            "head": {"ref": stored["branch"], "sha": commit, "repo": repository},
            "base": {"ref": stored["into"], "repo": repository},
        }

    async def _user(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response({"message": "Bad credentials"}, status=401)
        headers = {} if self.scopes is None else {"X-OAuth-Scopes": self.scopes}
        return web.json_response({"login": "octocat"}, headers=headers)

    async def _api(self, request: web.Request) -> web.Response:
        path = request.match_info["rest"].strip("/")
        self.calls.append(path)
        if self.serves_a_page:
            return web.Response(text="<html>", content_type="text/html")
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response({"message": "Not Found"}, status=404)
        if self.refusals:
            limit = {"message": "API rate limit exceeded"}
            return web.json_response(limit, status=403, headers=self.refusals.pop(0))
        match request.method, path.split("/"):
            case "GET", [""]:
                return web.json_response({"default_branch": "main"})
            case "POST", ["pulls"]:
                return self._create(await request.json())
            case "GET", ["pulls"]:
                branch = request.query["head"].partition(":")[2]
                found = [n for n, pull in self.pulls.items() if pull["branch"] == branch]
                return web.json_response([self._pull(number) for number in found])
            case "GET", ["pulls", number] if int(number) in self.pulls:
                return web.json_response(self._pull(int(number)))
            case "GET", ["pulls" | "issues", _, "comments" | "reviews"]:
                said = enumerate(self.comments[path], 1)
                return self._page(request, [{"id": n, **each} for n, each in said])
            case "GET", ["commits", _, "check-runs"] if self.scopes is None:
                refusal = {"message": "Resource not accessible by personal access token"}
                return web.json_response(refusal, status=403)
            case "GET", ["actions", "runs"]:
                runs = self.workflow_runs[request.query["head_sha"]]
                return self._page(request, runs, "workflow_runs")
            case "GET", ["commits", commit, "check-runs"]:
                return self._page(request, self.check_runs[commit], "check_runs")
            case "GET", ["commits", _, "status"]:
                return self._page(request, [], "statuses")
        return web.json_response({"message": "Not Found"}, status=404)

    def _create(self, wanted: dict) -> web.Response:
        if len(wanted["title"]) > 256 or len(wanted["body"]) > 65_536:
            errors = [{"code": "custom", "message": "title or body is too long"}]
            return web.json_response({"message": "Validation Failed", "errors": errors}, status=422)
        if not self._run("branch", "--list", wanted["base"]):
            errors = [{"resource": "PullRequest", "field": "base", "code": "invalid"}]
            return web.json_response({"message": "Validation Failed", "errors": errors}, status=422)
        still_open = (pull for pull in self.pulls.values() if "state" not in pull)
        if any(pull["branch"] == wanted["head"] for pull in still_open):
            errors = [{"message": "A pull request already exists"}]
            return web.json_response({"message": "Validation Failed", "errors": errors}, status=422)
        number = max(self.pulls, default=0) + 1
        opened = self.open_pull(
            number, wanted["head"], wanted["title"], wanted["body"], wanted["base"]
        )
        return web.json_response(opened, status=201)

    def _page(
        self, request: web.Request, items: list[dict], key: str | None = None
    ) -> web.Response:
        page = int(request.query.get("page", 1))
        shown, headers = items[(page - 1) * PAGE : page * PAGE], {}
        if page * PAGE < len(items):
            headers["Link"] = f'<{request.url.update_query(page=page + 1)}>; rel="next"'
        return web.json_response({key: shown} if key else shown, headers=headers)

    async def _lfs(self, request: web.Request) -> web.Response:
        if request.method == "PUT":
            self.large_files[request.match_info["oid"]] = await request.read()
            return web.Response()
        if "Authorization" not in request.headers:
            return web.Response(status=401)
        objects = [
            each | {"actions": {"upload": {"href": str(request.url.parent / each["oid"])}}}
            for each in (await request.json())["objects"]
        ]
        return web.json_response({"objects": objects}, content_type="application/vnd.git-lfs+json")

    async def _git(self, request: web.Request) -> web.Response:
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                self.command_lines.append(" ".join(process.cmdline()))
        login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {login}":
            return web.Response(status=401, headers={"WWW-Authenticate": "Basic"})
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "someone",
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
        }
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        head, _, body = (await backend.communicate(await request.read()))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(
            status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body
        )


def check_run(name, conclusion, summary=""):
    status = "completed" if conclusion else "in_progress"
    return {
        "id": 1,
        "name": name,
        "status": status,
        "conclusion": conclusion,
        "output": {"summary": summary},
    }

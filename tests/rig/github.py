"""A loopback stand-in for GitHub: the REST API for issues and pull requests, and real git.

tests/gateway/tools/forges/test_contract.py holds what it takes and gives to GitHub's OpenAPI.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import itertools
import json
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import psutil
from aiohttp import web

from tests.rig.loopback import LoopbackServer
from tests.support.coding import git

REPOSITORY = "acme/shop"
PAGE = 2  # Far below what is asked for, as GitHub is free to be, so that paging is always needed.


class GitHub(LoopbackServer):
    name, repository, own_login = "GitHub", REPOSITORY, "octocat"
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
        self.issues: dict[int, dict] = {}
        self.statuses: dict[str, dict[str, dict]] = defaultdict(dict)  # By commit and context.
        self.annotations: dict[int, list[dict]] = defaultdict(list)  # By check run.
        self.logs: dict[int, str] = {}  # By job.
        self.jobs: dict[int, list[dict]] = defaultdict(list)  # By workflow run.
        self.pictures: dict[str, bytes] = {}
        self.methods = {"merge", "squash", "rebase"}
        self.rules: list[dict] = []
        self.lost_answers = 0  # Of the next writes, which are carried out all the same.
        self.exchanges: list[tuple] = []  # Method, path, query, body, status and answer.
        self._ids = itertools.count(1000)
        self.app.middlewares.append(self._record)
        self.app.router.add_post("/graphql", self._graphql)
        self.app.router.add_get("/user-attachments/assets/{name}", self._picture)
        self.app.router.add_get("/blobs/{job}", self._log)
        self.app.router.add_get("/user", self._user)
        self.app.router.add_route("*", f"/repos/{REPOSITORY}{{rest:.*}}", self._api)
        self.app.router.add_route("*", "/acme/{name}.git/{rest:.*}", self._git)

    @property
    def clone_url(self) -> str:
        return f"{self.url}/{REPOSITORY}.git"

    @property
    def settings(self) -> dict[str, str]:
        return {"GITHUB_TOKEN": self.token, "GITHUB_API_URL": self.url}

    def push(self, clone: Path, *refs: str) -> None:
        git(clone, "push", "--quiet", self.bare, *refs)

    async def pull(self, number: int) -> dict:
        found = self._pull(number)
        return {key: found[key] for key in ("title", "body", "draft", "merged")}

    async def close_pull(self, number: int) -> None:
        self.pulls[number]["state"] = "closed"

    async def allow_only(self, method: str) -> None:
        self.methods = {method}

    async def comment(self, number: int, text: str, by: str = "rev") -> None:
        self._add(f"issues/{number}/comments", by, body=text)

    async def review(self, number, verdict, text="", lines=(), by="rev") -> None:
        state = {"approve": "APPROVED", "object": "CHANGES_REQUESTED", "comment": "COMMENTED"}
        head = self._pull(number)["head"]["sha"]
        self._add(f"pulls/{number}/reviews", by, body=text, state=state[verdict], commit_id=head)
        for path, line, body in lines:
            hunk = f"@@ -1 +1 @@\n+{self._run('show', f'{head}:{path}').splitlines()[line - 1]}"
            self._add(
                f"pulls/{number}/comments", by, body=body, path=path, line=line, diff_hunk=hunk
            )

    async def open_issue(self, title, text, label=None, picture=None, by="rev") -> int:
        number, html = self._next_number(), f"<p>{text}</p>"
        if picture:
            self.pictures[f"{number}.png"] = picture
            html += f'<img src="{self.url}/user-attachments/assets/{number}.png?a=1&amp;b=2">'
        self.issues[number] = {
            "number": number,
            "html_url": f"https://github.example/{REPOSITORY}/issues/{number}",
            "state": "open",
            "title": title,
            "body": text,
            "body_html": html,
            "user": {"login": by},
            "labels": [{"name": label}] * bool(label),
        }
        return number

    async def report(self, commit: str, name: str, state: str) -> None:
        """As a CI service outside the forge does."""
        self.statuses[commit][name] = {"context": name, "state": state, "description": None}

    async def run_job(self, commit: str, log: str, *, passes: bool) -> None:
        """As Actions does, which leaves a check run's output empty."""
        job, run, suite = (next(self._ids) for _ in range(3))
        result = {"status": "completed", "conclusion": "success" if passes else "failure"}
        page = f"https://github.example/{REPOSITORY}/actions/runs/{run}"
        self.check_runs[commit].append(
            {"id": job, "name": "types", "html_url": f"{page}/job/{job}", **result}
            | {"app": {"slug": "github-actions"}, "check_suite": {"id": suite}}
            | {"output": {"title": None, "summary": None, "text": None}}
        )
        workflow = {"workflow_id": 1, "event": "pull_request", "check_suite_id": suite}
        self.workflow_runs[commit].insert(
            0, {"id": run, "name": "CI", "html_url": page, **workflow, **result}
        )
        self.jobs[run].append({"id": job, "name": "types", **result})
        exit_code = "Process completed with exit code 1."
        lines = ["##[group]Run actions/checkout@v5", "##[endgroup]", "##[group]Run mypy"]
        lines += ["##[endgroup]", *log.splitlines(), *[f"##[error]{exit_code}"] * (not passes)]
        lines += ["Post job cleanup.", "Cleaning up orphan processes"]
        self.logs[job] = "".join(f"2026-03-04T05:06:07.1234567Z {line}\n" for line in lines)
        note = {"path": ".github", "start_line": 9, "annotation_level": "failure"}
        self.annotations[job] += [note | {"message": exit_code}] * (not passes)

    def _add(self, path: str, by: str, /, **fields) -> dict:
        user = {"login": by, "type": "Bot" if by.endswith("[bot]") else "User"}
        standing = "NONE" if by == "stranger" else "COLLABORATOR"
        added = {"id": next(self._ids), "user": user, "author_association": standing, **fields}
        self.comments[path].append(added)
        return added

    def _next_number(self) -> int:
        return max((*self.pulls, *self.issues), default=0) + 1

    def tip(self, branch: str) -> str:
        if (loose := self.bare / "refs/heads" / branch).is_file():  # A watch asks very often.
            return loose.read_text().strip()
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
        usual = {"state": "open", "draft": False, "merged": False, "mergeable": True}
        commit = self.tip(stored["branch"])
        (ref := self.bare / f"refs/pull/{number}/head").parent.mkdir(parents=True, exist_ok=True)
        if not ref.exists() or ref.read_text().strip() != commit:
            self._run("update-ref", f"refs/pull/{number}/head", commit)
        return {
            **usual,
            **{key: value for key, value in stored.items() if key not in ("branch", "into")},
            "node_id": f"PR_{number}",
            "number": number,
            "html_url": f"https://github.example/{REPOSITORY}/pull/{number}",
            "head": {"ref": stored["branch"], "sha": commit, "repo": repository},
            "base": {"ref": stored["into"], "repo": repository},
        }

    @web.middleware
    async def _record(self, request: web.Request, handler) -> web.StreamResponse:
        response = await handler(request)
        if request.path.startswith((f"/repos/{REPOSITORY}", "/user")) and "-at" not in request.path:
            body = (
                await request.json() if request.can_read_body or request.method != "GET" else None
            )
            answer = json.loads(response.body) if "json" in response.content_type else None
            asked = (request.method, request.path, dict(request.query), body)
            self.exchanges.append((*asked, response.status, answer))
            if request.method != "GET" and self.lost_answers:
                self.lost_answers -= 1
                return web.Response(status=502)
        return response

    async def _graphql(self, request: web.Request) -> web.Response:
        asked = await request.json()
        assert "markPullRequestReadyForReview" in asked["query"]
        self.pulls[int(asked["variables"]["id"].removeprefix("PR_"))]["draft"] = False
        return web.json_response({"data": {}})

    async def _picture(self, request: web.Request) -> web.Response:
        assert dict(request.query) == {"a": "1", "b": "2"}
        return web.Response(body=self.pictures[request.match_info["name"]])

    async def _log(self, request: web.Request) -> web.Response:
        return web.Response(text=self.logs[int(request.match_info["job"])])

    async def _user(self, request: web.Request) -> web.Response:
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return web.json_response({"message": "Bad credentials"}, status=401)
        headers = {} if self.scopes is None else {"X-OAuth-Scopes": self.scopes}
        return web.json_response({"login": self.own_login}, headers=headers)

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
            case "POST", ["pulls"]:
                return self._create(await request.json())
            case "GET", ["pulls"]:
                branch = request.query["head"].partition(":")[2]
                found = [
                    self._pull(n) for n, pull in self.pulls.items() if pull["branch"] == branch
                ]
                only_alone = ("merged", "mergeable")
                return self._page(
                    request,
                    [
                        {key: value for key, value in each.items() if key not in only_alone}
                        for each in found
                        if each["state"] == "open"
                    ],
                )
            case "GET", [""]:
                allowed = {
                    "allow_merge_commit": "merge" in self.methods,
                    "allow_squash_merge": "squash" in self.methods,
                    "allow_rebase_merge": "rebase" in self.methods,
                }
                return web.json_response({"default_branch": "main", **allowed})
            case "GET", ["rules", "branches", *_]:
                return self._page(request, self.rules)
            case "GET", ["branches", *name]:
                return web.json_response({"commit": {"sha": self.tip("/".join(name))}})
            case "GET", ["issues"]:
                label = {"name": request.query["labels"]}
                return self._page(
                    request, [i for i in self.issues.values() if label in i["labels"]][::-1]
                )
            case "GET", ["issues", number] if int(number) in self.issues:
                return web.json_response(self.issues[int(number)])
            case "POST", ["issues", _, "comments"]:
                return web.json_response(
                    self._add(path, "octocat", **await request.json()), status=201
                )
            case "POST", ["pulls", number, "comments", first, "replies"]:
                path = f"pulls/{number}/comments"
                to = next(each for each in self.comments[path] if each["id"] == int(first))
                assert "in_reply_to_id" not in to
                place = {"path": to["path"], "line": to["line"], "in_reply_to_id": to["id"]}
                return web.json_response(
                    self._add(path, "octocat", **await request.json(), **place), status=201
                )
            case "PUT", ["pulls", number, "merge"]:
                return self._merge(int(number), await request.json())
            case "GET", ["check-runs", number, "annotations"]:
                return self._page(request, self.annotations[int(number)])
            case "GET", ["actions", "runs", number, "jobs"]:
                return self._page(request, self.jobs[int(number)], "jobs")
            case "GET", ["actions", "jobs", number, "logs"] if int(number) in self.logs:
                return web.Response(status=302, headers={"Location": f"{self.url}/blobs/{number}"})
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
            case "GET", ["commits", commit, "status"]:
                return self._page(request, [*self.statuses[commit].values()], "statuses")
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
        number = self._next_number()
        self.open_pull(number, wanted["head"], wanted["title"], wanted["body"], wanted["base"])
        self.pulls[number]["draft"] = wanted.get("draft", False)
        return web.json_response(self._pull(number), status=201)

    def _merge(self, number: int, wanted: dict) -> web.Response:
        pull, method = self._pull(number), wanted["merge_method"]
        head, base = pull["head"]["sha"], pull["base"]["ref"]
        if wanted["sha"] != head:
            return web.json_response({"message": "Head branch was modified."}, status=409)
        if method not in self.methods or pull["draft"] or pull["state"] != "open":
            return web.json_response({"message": "Pull Request is not mergeable"}, status=405)
        tree = self._run("merge-tree", "--write-tree", base, head)
        parents = ("-p", base, "-p", head) if method == "merge" else ("-p", base)
        merged = git(self.bare, "commit-tree", tree, *parents, "-m", f"{pull['title']} (#{number})")
        self._run("update-ref", f"refs/heads/{base}", merged)
        self.pulls[number] |= {"state": "closed", "merged": True}
        return web.json_response({"sha": merged, "merged": True, "message": "Merged"})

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

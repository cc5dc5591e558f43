"""GitHub's API, and those of its answers that are easy to misread."""

import pytest

from hydra_gateway.base.redaction import Redactor
from hydra_gateway.base.settings import load_settings
from hydra_gateway.base.timing import Timing
from hydra_gateway.tools.forges.hosts import Forges
from hydra_gateway.tools.forges.protocol import ForgeError
from tests.rig.github import REPOSITORY, GitHub
from tests.support.coding import git, make_repository
from tests.support.openapi import faults_in


@pytest.fixture
async def github(tmp_path):
    async with GitHub(tmp_path) as github:
        yield github


@pytest.fixture
async def pulls(github, tmp_path):
    given = {"HOME": str(tmp_path), "GITHUB_TOKEN": github.token, "GITHUB_API_URL": github.url}
    client = Forges(load_settings(given), Redactor(), Timing())
    yield client.named("GitHub", REPOSITORY)
    await client.close()


async def test_a_rate_limit_with_no_header_is_not_taken_for_a_lack_of_checks(github, pulls):
    github.refusals.append({})
    with pytest.raises(ForgeError, match="rate limit is used up"):
        await pulls.ci("abc")


async def test_a_fine_grained_token_sees_ci_through_actions(github, pulls):
    github.scopes = None
    github.workflow_runs["abc"] = [
        {
            "id": 1,
            "workflow_id": name,
            "event": "push",
            "name": name,
            "status": "completed",
            "conclusion": conclusion,
        }
        for name, conclusion in (("lint", "success"), ("tests", "failure"), (None, "stale"))
    ]
    failed = [check.name for check in (await pulls.ci("abc")).checks if check.failed]
    assert failed == ["tests", "CI"]


async def test_a_pull_request_fits_githubs_limits_and_a_refusal_names_its_field(github, pulls):
    make_repository(github.bare, {"app.py": ""})
    git(github.bare, "branch", "work")

    with pytest.raises(ForgeError, match="base: invalid"):
        await pulls.open_pull("work", "deleted", "Title", "", False)
    pull = await pulls.open_pull("work", "main", "long " * 99, "x" * 70_000, False)

    assert pull.title.startswith("long long")


async def test_a_web_page_in_place_of_the_api_names_the_setting(github, pulls):
    github.serves_a_page = True
    with pytest.raises(ForgeError, match="/api/v3"):
        await pulls.pull(1)


async def test_a_workflow_is_not_over_between_its_jobs_and_a_newer_run_replaces_it(github, pulls):
    await github.run_job("abc", "Cancelled by a newer run.", passes=False)
    await github.run_job("abc", "Fine.", passes=True)
    github.workflow_runs["abc"][0] |= {"status": "in_progress", "conclusion": None}
    assert not (await pulls.ci("abc")).finished

    github.workflow_runs["abc"][0] |= {"status": "completed", "conclusion": "success"}

    ci = await pulls.ci("abc")
    assert (ci.finished, ci.failed, len(ci.checks)) == (True, (), 1)


@pytest.mark.parametrize("scopes", ["repo", None])
async def test_a_failed_job_gives_its_log_to_either_kind_of_token(github, pulls, scopes):
    github.scopes = scopes
    await github.run_job("abc", "1 failed", passes=False)
    ((job, notes),) = github.annotations.items()
    notes.append({"path": "a.py", "start_line": 3, "annotation_level": "failure", "message": "No"})
    (check,) = (await pulls.ci("abc")).failed

    failure = await pulls.failure("abc", check)

    assert "Run mypy\n1 failed" in failure.log and "cleanup" not in failure.log
    assert failure.annotations == (("a.py:3: No",) if scopes else ())
    del github.logs[job]  # As after 90 days.
    assert "1 failed" not in (await pulls.failure("abc", check)).log
    assert faults_in(github.exchanges) == []


async def test_a_branchs_rules_narrow_the_ways_to_merge(github, pulls):
    github.methods, github.rules = {"merge", "rebase"}, [{"type": "required_linear_history"}]
    assert await pulls.merge_method("main") == "rebase"
    github.rules.append({"type": "merge_queue"})
    with pytest.raises(ForgeError, match="merge queue"):
        await pulls.merge_method("main")
    assert faults_in(github.exchanges) == []

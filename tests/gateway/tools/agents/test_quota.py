import pytest

from hydra_gateway.tools.agents.refusals import OUT_OF_QUOTA


@pytest.mark.parametrize(
    "reason",
    [
        "You exceeded your current quota, please check your plan",
        "Your credit balance is too low to access the Anthropic API.",
        "429 rate_limit_error",
        "insufficient_quota",
        "user_weekly_rate_limited",
        "Rate-limited by the provider",
        "You've hit your usage limit.",
        "Insufficient credits. Add more",
        "RESOURCE_EXHAUSTED",
    ],
)
def test_a_spent_quota_is_recognised(reason):
    assert OUT_OF_QUOTA.search(reason)


@pytest.mark.parametrize(
    "name", ["fix-credit-card-form", "add-rate-limit", "src/quota.py", "quotation", "rate_limiter"]
)
def test_a_name_in_an_error_is_not(name):
    assert not OUT_OF_QUOTA.search(f"ENOENT: no such file or directory, open {name}")

"""What an agent's error means: a used-up quota, a login that it lacks, or neither."""

import re

import acp

from hydra_gateway.tools.agents.events import AgentError, LoginExpired, OutOfQuota

OUT_OF_QUOTA = re.compile(
    # Whole words only: an error may quote a branch or a path, such as fix-credit-card-form.
    r"(?<![\w/.-])(quota|(usage|rate|spend(ing)?).?limit(s|ed)?|limit reached|hit your limit"
    r"|too many requests|credit balance|(insufficient|out of|more|no|enough)( AI)? credits?"
    r"|credits (are )?(exhausted|depleted)|\w{0,20}(insufficient_quota|quota_exceeded)"
    r"|\w{0,20}(usage|rate)_limit(ed|_error|_exceeded|_reached)|resource_exhausted)"
    r"(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
_NO_LOGIN = re.compile(
    r"(?<![\w/.-])(unauthori[sz]ed|unauthenticated|authentication.(required|failed|error)"
    r"|not (logged|signed) in|please run /login|(error|status|HTTP):? 401|invalid_grant"
    r"|(token|login|credentials?|API key) (has |have |is |was )?(been )?(expired|revoked|not valid)"
    r"|(invalid|incorrect|expired) (x-)?(api.key|bearer token|access token|credentials)"
    r"|token refresh failed|failed to authenticate)(?![\w/-]|\.\w)",
    re.IGNORECASE,
)
_AUTHENTICATION_REQUIRED = -32000


def understood(error: acp.RequestError, agent: str, login: str) -> AgentError:
    """`login` is the command that signs the agent in, if it is known."""
    data = error.data if isinstance(error.data, dict) else {}
    details = data.get("details") or data.get("message") or ""
    reason = f"{str(error).removeprefix('Internal error: ')} {details}".strip()
    if OUT_OF_QUOTA.search(reason):
        return OutOfQuota(f"{agent} reports: {reason}")
    if error.code == _AUTHENTICATION_REQUIRED or _NO_LOGIN.search(reason):
        how = f"run “{login}”" if login else "sign it in"
        return LoginExpired(
            f"{agent} is not signed in, or its login has expired. On Hydra's computer, {how} or "
            f"renew its key, and then try again. It reports: {reason}"
        )
    return AgentError(f"{agent} reports: {reason}")

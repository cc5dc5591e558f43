"""Which tier does a job. This is nearly all that the modes change."""

from hydra_gateway.workflows.draft import AGGRESSIVE, BALANCED, CONSERVATIVE
from hydra_gateway.workflows.draft.outputs import Job, Kind
from hydra_gateway.workflows.engine.roles import Tier

_FOR_CODE_AND_ANALYSIS = {
    # For a routine job among files of low risk, and for any other.
    CONSERVATIVE: (Tier.STANDARD, Tier.STRONG),
    BALANCED: (None, None),
    AGGRESSIVE: (Tier.FAST, None),
}


def tier_for(job: Job, mode: str, *, high_risk: bool) -> Tier | None:
    """None leaves it to the role's file, which its user may have changed."""
    if job.kind in (Kind.CODE, Kind.ANALYSIS):
        easy, other = _FOR_CODE_AND_ANALYSIS[mode]
        return easy if job.routine and not high_risk else other
    return Tier.STANDARD if job.kind is Kind.DOCS and mode == CONSERVATIVE else None

"""/draft: the cheapest fitting model does a task, and a strong one checks what it wrote."""

from hydra_gateway.workflows.limits import Limits

DRAFT_LIMITS = Limits(calls=20, minutes=45, dollars=5)
MODES = CONSERVATIVE, BALANCED, AGGRESSIVE = ("conservative", "balanced", "aggressive")
ACCEPTED, REJECTED = "draft accepted", "draft rejected"
"""Kinds of event, each with the tier that wrote the draft. /stats counts them."""

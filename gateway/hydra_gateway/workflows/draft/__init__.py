"""/draft: the cheapest fitting model does a task, and a strong one checks what it wrote."""

from hydra_gateway.workflows.limits import Limits

DRAFT_LIMITS = Limits(calls=20, minutes=45, dollars=5)

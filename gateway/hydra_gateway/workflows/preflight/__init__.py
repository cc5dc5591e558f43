"""/preflight: plain code probes the machine for what a project needs, and a model reads that."""

from hydra_gateway.workflows.limits import Limits

PREFLIGHT_LIMITS = Limits(calls=6, minutes=15, dollars=1)

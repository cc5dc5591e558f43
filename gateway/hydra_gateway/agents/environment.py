"""The name under which `workflows.mission.servers` imports `processes.environment`."""

from hydra_gateway.processes.environment import child_environment

__all__ = ["child_environment"]

"""What runs a workflow. It needs Pydantic, so nothing imports it before the first run."""

"""What the agent is told, which tools it gets, and what it may do."""

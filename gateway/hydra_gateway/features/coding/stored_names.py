"""Names under which coding stores things, for those who look for them without loading coding."""

AGENT_QUESTION, PLAN = "agent question", "plan"
"""Kinds of decision that a message with no command can answer or ask about."""
PLAN_OF = "plan of"
"""The detail of a plan's decision that holds the turn which wrote it."""
WATCHED_PROJECTS = "watched projects"
"""The fact that holds what `/project watch` polls."""

"""Projects and their git worktrees. Calls into git block, so callers use a thread."""

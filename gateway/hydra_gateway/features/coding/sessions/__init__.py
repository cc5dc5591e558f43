"""A session as stored: its record, its worktree, its change, its checkpoints and its rules."""

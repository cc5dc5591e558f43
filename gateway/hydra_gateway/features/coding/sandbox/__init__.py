"""Each session's sandbox: what it may touch, the tools that run in it, and what asks."""

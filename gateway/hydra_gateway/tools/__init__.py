"""What features work with: agents, git, forges, code analysis and attachments."""

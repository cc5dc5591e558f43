"""Getting text to a conversation: stored first, paced, and retried until it arrives."""

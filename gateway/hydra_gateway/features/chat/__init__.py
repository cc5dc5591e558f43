"""Quick chat: one streamed model call, with no tools but the one that hands a turn over."""

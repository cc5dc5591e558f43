"""What a sender attached: fetched, kept for a while, and transcribed if it is speech."""

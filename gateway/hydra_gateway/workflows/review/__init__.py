"""/review: advisors who cannot see each other, and a chair who weighs what they say."""

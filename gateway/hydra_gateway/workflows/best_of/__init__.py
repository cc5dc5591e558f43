"""/build best of N: several models attempt one request, and the owner takes one result."""

"""Chat platforms behind one protocol, and the Markdown handling that they share."""

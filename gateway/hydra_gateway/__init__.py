"""Everything between the chat platforms and the programs that do the work."""

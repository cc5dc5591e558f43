"""The path of a turn: access, routing, the queue, decisions and delivery."""

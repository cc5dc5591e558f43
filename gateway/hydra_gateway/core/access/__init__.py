"""Who may do what, and how a stranger comes to be let in."""

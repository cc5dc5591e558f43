"""A saved procedure, carried out step by step."""

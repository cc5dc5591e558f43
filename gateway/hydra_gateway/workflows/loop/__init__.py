"""A goal pursued in cycles, until a verification passes."""

"""A request taken through gated plans to verified code."""

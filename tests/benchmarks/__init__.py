"""Measurements that are run by hand. docs/internals/performance.md has their figures."""

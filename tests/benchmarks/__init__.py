"""Measurements that are run by hand. docs/performance.md has their figures."""

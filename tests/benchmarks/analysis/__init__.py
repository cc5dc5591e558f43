"""The map and the sentinel on real packages. docs/internals/performance.md has the figures."""

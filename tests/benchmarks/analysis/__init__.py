"""The map and the sentinel, measured on real packages. docs/analysis.md has the method."""

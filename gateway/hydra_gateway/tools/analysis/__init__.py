"""Reading code with no model: the map, the sentinel, the guard and preflight's probes.

The daemon uses only `analyst` and `reports`. The rest runs in a child process.
"""

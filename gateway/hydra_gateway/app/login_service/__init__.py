"""Hydra as a login service: a LaunchAgent on macOS, a systemd user unit on Linux."""

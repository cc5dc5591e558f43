"""Desktops for the tests to drive: real GTK programs under Xvfb, and a stand-in for a Mac."""

"""The daemon and its wiring, and the tools around it: the socket, init, doctor, the service."""

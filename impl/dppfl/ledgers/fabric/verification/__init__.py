"""Checks a channel's blocks as a peer would, trusting only its first block."""

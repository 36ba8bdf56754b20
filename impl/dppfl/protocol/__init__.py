"""The pure rules, with no I/O: what versions share, and one package for each version."""

"""Vectors for the mistakes that small, tidy cases hide. Each has its kind in its name.

- `size`: one count is large.
- `coincidence`: nothing is equal by accident.
- `history`: much came before.
- `choice`: another pick gives another answer.
- `fusion`: a primitive's edge, reached through a role.
"""

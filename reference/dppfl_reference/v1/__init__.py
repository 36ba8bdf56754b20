"""Protocol 1's client, member and contract."""

"""Checks a ledger against the reference contract. Nothing else here imports the reference."""

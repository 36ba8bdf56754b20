"""A ledger in one SQLite file or in memory, with nothing to start."""

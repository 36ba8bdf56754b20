"""A live ledger service, with the suite as its parties."""

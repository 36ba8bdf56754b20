"""Each party as a process of its own, which holds only its own keys and talks only to a ledger."""

"""The one contract that runs on every ledger. `dispatch.execute` is the way in."""

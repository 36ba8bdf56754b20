"""A ledger that a service keeps, reached by the HTTP binding of spec/transport.md."""

"""The embedded ledger, served by the HTTP binding of spec/transport.md."""

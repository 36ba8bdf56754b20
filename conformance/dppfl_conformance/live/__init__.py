"""Checks of a running party or service, by the live protocol of spec/live.md."""

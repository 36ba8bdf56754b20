"""Ledgers that order transactions and run the contract."""

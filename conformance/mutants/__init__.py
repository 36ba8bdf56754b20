"""Mutation testing of the spec and the reference, with the suite's vectors as the only test."""

"""Comparing an implementation's answer with the right one, and naming the rule that it breaks."""

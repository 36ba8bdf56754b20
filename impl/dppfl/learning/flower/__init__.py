"""Flower's apps as learners. Its modules need the flower extra."""

"""A training run's settings, state, metrics and folder. Nothing here needs torch."""

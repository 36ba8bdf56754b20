"""A run's folder as one HTML page, with no script and nothing to fetch. Needs no torch."""

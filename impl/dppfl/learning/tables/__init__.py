"""CSV files: their cells, what sites agree on about them, and their scaling. Needs no torch."""

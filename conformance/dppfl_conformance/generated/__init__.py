"""Cases that are drawn afresh for each seed, and shrunk when one fails."""

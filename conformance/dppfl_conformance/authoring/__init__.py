"""Where the vectors, the schemas and the rules' text come from. See `regenerate`."""

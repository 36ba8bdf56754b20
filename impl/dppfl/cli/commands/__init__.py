"""Each module holds the command of its own name, or a group with a `register(app)`."""

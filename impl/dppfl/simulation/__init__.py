"""Every party of a task in one process."""

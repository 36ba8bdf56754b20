"""A report as text, JSON, JUnit XML and Markdown."""

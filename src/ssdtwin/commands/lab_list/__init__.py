"""List the teaching labs."""

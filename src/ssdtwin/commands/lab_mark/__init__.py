"""For teachers: mark a folder of submissions into a CSV."""

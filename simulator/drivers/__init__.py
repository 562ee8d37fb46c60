"""The loops that feed requests to a drive."""

"""Tsirogiannis and others, "Query Processing Techniques for Solid State Drives"."""

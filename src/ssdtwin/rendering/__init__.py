"""Showing results in a terminal, on a page and in a notebook."""

"""Runs side by side. For Python only."""

RESULT = "Comparison"

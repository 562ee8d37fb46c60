"""Comparing a model with real runs."""

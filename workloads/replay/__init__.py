"""Replaying block traces."""

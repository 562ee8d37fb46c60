"""Shin and others, "Optimizing Hash Partitioning for Solid State Drives"."""

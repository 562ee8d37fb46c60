"""Describing the workload in a trace."""

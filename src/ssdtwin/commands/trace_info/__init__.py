"""Describe the workload in a block trace."""

RESULT = "TraceWorkload"

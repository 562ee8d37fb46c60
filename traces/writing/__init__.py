"""Writing a trace in other formats."""

"""Five papers on query processing, run again with the engine."""

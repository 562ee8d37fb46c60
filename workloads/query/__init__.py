"""Running the engine on a drive: queries, and partitioning by itself."""

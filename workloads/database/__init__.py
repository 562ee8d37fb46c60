"""Making databases from TPC-H, synthetic tables and users' files."""

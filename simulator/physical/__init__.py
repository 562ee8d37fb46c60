"""Physical drives: opening them, guarding their data, and checking that I/O reaches them."""

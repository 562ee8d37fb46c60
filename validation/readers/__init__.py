"""Reading what was measured on real drives."""

"""Generated loads, with fio's names for their options."""

"""What a profile of each kind of drive may say. A cost that a profile leaves out is zero."""

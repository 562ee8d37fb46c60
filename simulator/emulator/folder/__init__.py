"""A folder on a live drive, through FUSE."""

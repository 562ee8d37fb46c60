"""What-if studies: one command, run at many points."""

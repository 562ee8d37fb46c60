"""A tiny drive that is drawn after each command. For Python only."""

RESULT = "SteppedDrive"

"""A drive in a user's SimPy model. For Python only."""

RESULT = "SimDriveResult"

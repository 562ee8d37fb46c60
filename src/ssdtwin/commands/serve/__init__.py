"""Serve a modelled drive as a Network Block Device that stores real bytes."""

RESULT = "ServeResult"

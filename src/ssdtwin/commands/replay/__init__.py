"""Replay block traces on a modelled or a physical drive."""

RESULT = "ReplayResult"

"""Run another command at many settings, and find what matters."""

RESULT = "SweepResult"

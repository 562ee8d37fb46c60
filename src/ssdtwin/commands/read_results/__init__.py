"""The points in fio's results. For Python only."""

RESULT = "Measurements"

"""Time the hash partitioning of a table, classic or N-Hash."""

RESULT = "PartitionResult"

"""From a checked query to a tree of operators."""

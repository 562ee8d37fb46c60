"""From the text of a SELECT to a checked and typed description of the query."""

"""Add tables or indexes to a new or an existing database."""

RESULT = "LoadedDatabase"

"""Run SQL in the C engine, on a modelled or a physical drive."""

RESULT = "QueryResult"

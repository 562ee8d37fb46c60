"""Show a join on three drives, and replays of its trace."""

RESULT = "DemoResult"

"""Running plans in the C engine, within a limit of memory."""

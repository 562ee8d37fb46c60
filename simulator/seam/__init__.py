"""The engine's one way to files, I/O, the clock and tasks, on a model or a physical drive."""

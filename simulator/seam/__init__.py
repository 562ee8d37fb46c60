"""The seam: the engine's only interface to files, I/O, the clock and tasks, on a model or a physical drive."""

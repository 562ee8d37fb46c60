"""Running a drive in time: the engine's I/O back ends, the loops that issue requests, and the results of a run."""

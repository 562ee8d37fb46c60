"""Finding how a drive stripes its addresses, from timing alone."""

"""Find a drive's chunk size and number of domains, from timing alone."""

RESULT = "ProbeResult"

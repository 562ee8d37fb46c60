"""List the catalogue of drives, or print one drive's profile."""

RESULT = "PublishedCheck"

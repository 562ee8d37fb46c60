"""Write a student's copy of a lab."""

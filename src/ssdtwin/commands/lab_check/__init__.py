"""Mark your answers, with a hint for each wrong one."""

RESULT = "Marks"

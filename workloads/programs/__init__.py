"""Running people's own programs on a modelled drive."""

"""Teaching labs: their notebooks, their variants, and their marking."""

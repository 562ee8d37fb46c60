"""For each lab, the variant that a seed gives, and how its questions are judged."""

"""What the model is checked against: closed forms, and a second model in SimPy."""

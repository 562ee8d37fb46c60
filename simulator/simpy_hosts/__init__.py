"""Modelled drives for hosts that users write in SimPy."""

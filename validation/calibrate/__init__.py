"""Fitting a model to measured points."""

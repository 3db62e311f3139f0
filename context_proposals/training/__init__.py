"""Fitting every model from folders of data."""

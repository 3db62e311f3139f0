"""Scores of results against labels."""

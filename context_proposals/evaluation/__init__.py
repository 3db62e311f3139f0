"""Scores against labelled data, and timings."""

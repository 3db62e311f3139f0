"""The report of `evaluate`, and the timings of `bench`."""

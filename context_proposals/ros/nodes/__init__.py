"""One class for each executable."""

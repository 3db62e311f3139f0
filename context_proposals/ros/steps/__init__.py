"""Each stage's topics, written once. A node is a list of these steps: see `graph.py`."""

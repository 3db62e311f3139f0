"""Training the network with PyTorch, which nothing else needs."""

"""Federated training on the protocol. Importing this package does not import torch."""

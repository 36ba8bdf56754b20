"""Machine-checked claims about DPPFL. Run them with `make proofs`."""

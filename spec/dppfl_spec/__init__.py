"""DPPFL."""

"""A run or a deployed task as one HTML page, or in TensorBoard. Needs no torch."""

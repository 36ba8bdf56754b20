"""The paper's six experiments. Each module has `measure`, which gives rows, and `draw`."""

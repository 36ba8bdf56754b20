"""The weighted mean of three clients' arrays, by one whole round. Needs no torch."""

import numpy as np

import dppfl

updates = [
    [np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0.5], np.float32)],
    [np.array([[2.0, 2.0], [2.0, 2.0]]), np.array([1.5], np.float32)],
    [np.array([[4.0, 0.0], [0.0, 4.0]]), np.array([-0.5], np.float32)],
]
average = dppfl.secure_average(updates, weights=[100, 100, 200])
print([array.tolist() for array in average.mean])  # [[[2.75, 1.0], [1.25, 3.5]], [0.25]]
print(f"within {average.error_bound:.0e}, {average.clipped} clipped")  # within 2e-08, 0 clipped

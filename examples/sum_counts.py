"""An exact total of three sites' counts."""

import numpy as np

import dppfl

ages = [np.array([34, 71, 68]), np.array([45, 52]), np.array([80, 29, 61, 77])]
histograms = [np.histogram(own, bins=[0, 40, 65, 120])[0] for own in ages]
print(dppfl.secure_sum(histograms).total)  # [2 3 4]

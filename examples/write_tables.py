"""Writes scikit-learn's breast cancer table to cancer.csv, and a third of it to each site's file.

The data is by Wolberg, Mangasarian, Street and Street, from the UCI repository, under CC BY 4.0.
"""

import csv
from pathlib import Path

from sklearn.datasets import load_breast_cancer

data = load_breast_cancer()
labels = data.target_names[data.target]
rows = [[*values, label] for values, label in zip(data.data, labels, strict=True)]
for name, own in {"cancer": rows, "ada": rows[::3], "ben": rows[1::3], "cai": rows[2::3]}.items():
    with Path(f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[*data.feature_names, "target"], *own])

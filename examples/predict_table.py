"""Classifies a clean CSV file's rows with the default model of a table. It needs pandas.

python examples/predict_table.py RUN/model.safetensors RUN/table.json FILE.csv
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file


def logits(model_file, table, rows):
    spread = pd.Series(table["spread"], dtype=float).replace(0, np.inf)
    numbers = ((rows[table["numeric"]] - pd.Series(table["mean"])) / spread)[table["numeric"]]
    flags = [rows[name] == each for name, labels in table["categorical"].items() for each in labels]
    values = np.column_stack([numbers.fillna(0).clip(-10, 10), *flags])
    weights = load_file(model_file)
    for layer in (1, 3, 5):
        values = values if layer == 1 else np.maximum(values, 0)
        values = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
    return values


if __name__ == "__main__":
    table = json.loads(Path(sys.argv[2]).read_text(encoding="utf-8"))
    rows = pd.read_csv(sys.argv[3], dtype=dict.fromkeys(table["categorical"], str))
    print(*np.array(table["classes"])[logits(sys.argv[1], table, rows).argmax(1)], sep="\n")

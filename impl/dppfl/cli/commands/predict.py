"""`dppfl predict`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dppfl.cli import party_options as options
from dppfl.errors import require_extra


def predict(
    model_file: Annotated[Path, Argument(exists=True, dir_okay=False, help="A model.safetensors.")],
    table_file: Annotated[Path, Argument(exists=True, dir_okay=False, help="Its table.json.")],
    dataset: Annotated[Path, Argument(help="A CSV file. It need not have the target.")],
    model: Annotated[str, Option(help="As in training: mlp, or file.py:function.")] = "mlp",
    as_json: options.AsJson = False,
) -> None:
    """Apply a table's trained model to each row of a CSV file."""
    require_extra("train")
    from dppfl.cli.progress import warnings_as_lines
    from dppfl.learning.prediction import predictions

    with redirect_stdout(sys.stderr), warnings_as_lines():
        found = predictions(model, model_file, table_file, dataset)
    fields = {"rows": list(found), "predictions": list(found.values())}
    options.show(as_json, fields, *(f"row {row}: {value}" for row, value in found.items()))

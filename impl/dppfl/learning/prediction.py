"""A table's trained model, applied to new rows."""

from pathlib import Path

import safetensors
import torch

from dppfl.errors import DppflError, InputError
from dppfl.learning.inputs import find_cast, forward
from dppfl.learning.modules import load_module
from dppfl.learning.objective import scores_of
from dppfl.learning.sources import build_model
from dppfl.learning.tables.rows import read_inputs
from dppfl.learning.tables.scaling import Scaling
from dppfl.learning.tables.sheet import read_sheet
from dppfl.learning.user_code import users_code

_BATCH = 250


@torch.no_grad()
def predictions(model: str, weights: Path, table: Path, dataset: Path) -> dict[int, str | float]:
    """By each row's number in a spreadsheet: its class, or its target in that column's own unit."""
    scaling = Scaling.read(table)
    schema = scaling.schema
    # The target may be absent, so an input shows which row is the header.
    sheet = read_sheet(dataset, first := [*schema.numeric, *schema.categorical][0])
    inputs = torch.from_numpy(scaling.inputs(read_inputs(sheet, schema)))
    module = build_model(model, (schema.inputs,), schema.outputs, seed=0).eval()
    with users_code(str(dataset)):
        cast, _ = find_cast(module, inputs[:2], False)
    try:
        load_module(module, weights)
    except (DppflError, safetensors.SafetensorError) as error:
        raise InputError(f"{weights} does not fit {table} and --model {model}: {error}") from None
    with users_code(str(dataset)):
        batches = [_scores(forward(module, batch, cast)) for batch in torch.split(inputs, _BATCH)]
        outputs = torch.cat(batches).double().reshape(len(inputs), schema.outputs)
    found: list[str | float]
    if schema.classes:
        found = [schema.classes[place] for place in outputs.argmax(1).tolist()]
    else:
        found = (outputs[:, 0] * scaling.spreads[-1] + scaling.means[-1]).tolist()
    return dict(zip(sheet.column(first).rows, found, strict=True))


def _scores(outputs: object) -> torch.Tensor:
    if (scores := scores_of(outputs)) is None:
        raise InputError(f"the model returns a {type(outputs).__name__}, not a tensor or logits")
    return scores

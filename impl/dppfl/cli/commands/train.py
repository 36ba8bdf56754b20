"""dppfl train"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from dppfl.errors import require_extra
from dppfl.runs.settings import Settings

_D = Settings()


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    context: typer.Context,
    dataset: Annotated[str, Option(help="digits, mnist, FILE.npz or module:function.")] = "digits",
    data_dir: Annotated[
        str | None, Option(help="MNIST's folder. Else $DPPFL_DATA_DIR, else it is downloaded.")
    ] = None,
    model: Annotated[str, Option(help="mlp, cnn, module:function or file.py:function.")] = "mlp",
    clients: Annotated[int, Option(help="How many clients share the training data.")] = 20,
    rounds: Annotated[int, Option(help="How many rounds to run.")] = _D.rounds,
    seed: Annotated[int, Option(help="Fixes data, initial model and dropouts.")] = _D.seed,
    dropout: Annotated[
        float, Option(help="Each party's chance of vanishing during a round.")
    ] = _D.dropout,
    out: Annotated[Path | None, Option(help="The run's folder. Else a new one in runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    split: Annotated[Literal["iid", "dirichlet"], Option(help="How data is dealt out.")] = "iid",
    dirichlet_alpha: Annotated[float, Option(help="The smaller, the more lopsided.")] = 0.5,
    validation_size: Annotated[
        int | None, Option(help="Training examples held out. Else a tenth, up to 1,000.")
    ] = None,
    weights: Annotated[str, Option(help="equal, size, or one for each client: 3,1,2.")] = "equal",
    sample: Annotated[int | None, Option(help="Clients invited to a round. Else all.")] = _D.sample,
    willingness: Annotated[
        str | None, Option(help='A JSON file such as {"0": {"1": 2}}. Else it is simulated.')
    ] = None,
    batch_size: Annotated[int, Option(help="Examples in a client's batch.")] = _D.batch_size,
    local_epochs: Annotated[
        int, Option(help="0 sends one batch's gradient, as in the paper.")
    ] = _D.local_epochs,
    local_learning_rate: Annotated[
        float, Option(help="The rate of SGD in local epochs.")
    ] = _D.local_learning_rate,
    label_smoothing: Annotated[float, Option(help="Of the cross-entropy.")] = _D.label_smoothing,
    shift: Annotated[float, Option(help="Move images by up to this many pixels.")] = _D.shift,
    rotate: Annotated[float, Option(help="Turn images by up to this many degrees.")] = _D.rotate,
    zoom: Annotated[float, Option(help="Scale images by up to this fraction.")] = _D.zoom,
    optimizer: Annotated[
        Literal["sgd", "momentum", "adamw"], Option(help="On the aggregate. sgd is the paper's.")
    ] = _D.optimizer,
    learning_rate: Annotated[
        float | None, Option(help="The optimizer's rate. Else one that suits it.")
    ] = _D.learning_rate,
    momentum: Annotated[float, Option(help="Also AdamW's first beta.")] = _D.momentum,
    weight_decay: Annotated[float, Option(help="Decoupled, as in AdamW.")] = _D.weight_decay,
    schedule: Annotated[
        Literal["constant", "linear"], Option(help="linear falls to 0 over the rounds.")
    ] = _D.schedule,
    warmup_rounds: Annotated[int, Option(help="Rounds of rising rate.")] = _D.warmup_rounds,
    profile: Annotated[
        Literal["paper", "summed"], Option(help="How the committee recovers the masks' sum.")
    ] = _D.profile,
    clip_range: Annotated[float, Option(help="Updates are clipped to ± this.")] = _D.clip_range,
    min_included: Annotated[int, Option(help="The fewest clients in a sum.")] = _D.min_included,
    committee_size: Annotated[int, Option(help="The committee's members, h.")] = _D.committee_size,
    threshold: Annotated[int, Option(help="Members needed to recover, τ.")] = _D.threshold,
    pair_threshold: Annotated[int, Option(help="Willingness a pair needs.")] = _D.pair_threshold,
    triple_threshold: Annotated[
        int, Option(help="Willingness a third member needs.")
    ] = _D.triple_threshold,
    reputation_alpha: Annotated[float, Option(help="α of reputation.")] = _D.reputation_alpha,
    reputation_interval: Annotated[
        int, Option(help="Score reputation every this many rounds, or never with 0.")
    ] = _D.reputation_interval,
    aggregation: Annotated[
        Literal["secure", "plain"], Option(help="plain gives the same model, and hides nothing.")
    ] = _D.aggregation,
    ledger: Annotated[Literal["embedded", "fabric"], Option(help="Where rounds run.")] = _D.ledger,
    network: Annotated[
        str | None, Option(help="A Fabric network's folder or connection file. Else a new one.")
    ] = None,
    backend: Annotated[
        Literal["auto", "cpu", "cuda"], Option(help="Where masking runs.")
    ] = _D.backend,
    device: Annotated[Literal["cpu", "cuda"], Option(help="Where torch trains.")] = _D.device,
    threads: Annotated[int, Option(help="torch's threads. They affect the digest.")] = _D.threads,
    keep_rounds: Annotated[
        int, Option(help="Prune masked vectors older than this many rounds.")
    ] = _D.keep_rounds,
    eval_interval: Annotated[
        int, Option(help="Measure validation accuracy every this many rounds.")
    ] = _D.eval_interval,
) -> None:
    """Train a model through the whole protocol, playing every party."""
    require_extra("train")
    from dppfl.cli.progress import describe
    from dppfl.cli.training import run_command
    from dppfl.runs.records import Summary

    given = {
        name: value
        for name, value in context.params.items()
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }
    summary, settings, folder = run_command(context.params, given, out, resume)
    if as_json:
        fields = json.loads(summary.model_dump_json(include=set(Summary.model_fields)))
        print(json.dumps(fields | {"out": str(folder)}))
    else:
        print(describe(summary, settings, folder))

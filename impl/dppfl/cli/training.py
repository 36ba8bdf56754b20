"""What `dppfl train` does with its flags."""

import os
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import asdict, fields
from pathlib import Path
from shlex import quote
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from dppfl.cli.progress import progress, warnings_as_lines
from dppfl.errors import InputError
from dppfl.learning.data.datasets import load_dataset
from dppfl.runs.folder import RunFolder
from dppfl.runs.input_checks import refusing_as_input
from dppfl.runs.records import Summary, config_for
from dppfl.runs.settings import Settings, Sources
from dppfl.runs.willingness import read_willingness


def run_command(
    given: Mapping[str, object], out: Path | None, resume: bool
) -> tuple[Summary, Settings, Path]:
    """A resumed run takes the flags that are not given from its folder."""
    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run")
    folder = RunFolder(out or _new_folder())
    folder.refuse_if_used(resume)
    stored: dict[str, object] = {}
    if folder.setup_file.exists():
        setup = folder.setup()
        if "dataset" not in setup.labels:
            raise InputError(f"the run in {out} began in dppfl.train, and must be resumed there")
        stored = {**asdict(setup.settings), **setup.labels}
    elif resume:
        print(f"{out} holds no run yet, so one is started", file=sys.stderr)
    flags = {**asdict(Settings()), **stored, **given}
    settings = Settings(**{field.name: flags[field.name] for field in fields(Settings)})
    try:
        sources = TypeAdapter(Sources).validate_python(flags)
    except ValidationError as error:
        raise InputError(f"{folder.setup_file} has a wrong {error.errors()[0]['loc'][0]}") from None
    try:
        # Whatever a user's own code prints must stay out of the JSON on standard output.
        with redirect_stdout(sys.stderr), warnings_as_lines():
            return _train(sources, settings, folder.path, resume), settings, folder.path
    except KeyboardInterrupt:
        if folder.setup_file.exists():
            command = f"dppfl train --resume --out {quote(str(folder.path))}"
            print(f"to continue, run: {command}", file=sys.stderr)
        raise


def _train(sources: Sources, settings: Settings, out: Path, resume: bool) -> Summary:
    with refusing_as_input():
        config_for(settings, clients=sources.clients)
    weights = _parse_weights(sources.weights)
    willingness = None
    if sources.willingness is not None:
        willingness = read_willingness(Path(sources.willingness), sources.clients)
    legacy, data_dir = RunFolder(out).is_legacy(), sources.data_dir
    dataset = load_dataset(sources.dataset, Path(data_dir) if data_dir else None, legacy)

    # torch takes seconds to import, so what can be refused without it has been.
    from dppfl.learning.run import train
    from dppfl.learning.sources import build_model, divide_dataset

    data = divide_dataset(
        dataset,
        clients=sources.clients,
        seed=settings.seed,
        split=sources.split,
        dirichlet_alpha=sources.dirichlet_alpha,
        validation_size=sources.validation_size,
    )
    model = build_model(sources.model, data.input_shape, data.classes, settings.seed, legacy)
    with progress(settings) as show:
        return train(
            model,
            data.clients,
            settings,
            validation=data.validation,
            test=data.test,
            weights=weights,
            willingness=willingness,
            out=out,
            resume=resume,
            network=sources.network,
            on_round=show,
            labels=asdict(sources),
        )


def _parse_weights(text: str) -> Literal["equal", "size"] | list[int]:
    if text == "equal":
        return "equal"
    if text == "size":
        return "size"
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"weights is {text!r}, but must be equal, size or whole numbers such as 3,1,2"
        ) from None


def _new_folder() -> Path:
    """The process id keeps apart runs that start together, such as one for each seed."""
    return Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}")

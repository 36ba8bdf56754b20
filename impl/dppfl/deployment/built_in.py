"""A task whose [training] table names a model, which our own trainer trains. Needs torch."""

from dataclasses import replace
from pathlib import Path

from torch.utils.data import ConcatDataset

from dppfl.deployment.initial_file import InitialFile
from dppfl.deployment.taskfile import TaskFile
from dppfl.errors import InputError
from dppfl.learning.data.datasets import load_dataset
from dppfl.learning.data.examples import Examples
from dppfl.learning.data.reading import DataReader
from dppfl.learning.data.splits import split_iid
from dppfl.learning.local import LocalTrainer, Recipe
from dppfl.learning.modules import initial_state, load_module, stored_tensors
from dppfl.learning.sources import build_model, loss_named
from dppfl.learning.torch_learner import ModuleLearner
from dppfl.learning.user_code import users_code
from dppfl.runs.optimizers import optimizer_for


class BuiltInModel:
    def __init__(
        self, task: TaskFile, path: Path, *, create: bool, threads: int = 1, legacy: bool = False
    ) -> None:
        self._file = file = InitialFile(task, path)
        self._task, self._legacy, training = task, legacy, file.training
        assert training.model and training.input_shape is not None and training.classes
        name, shape = file.beside(training.model), tuple(training.input_shape)
        settings = replace(file.settings, threads=threads)
        with users_code("the model", "cannot build"):
            module = build_model(name, shape, training.classes, settings.seed, legacy)
        if file.is_due(create):
            file.write(stored_tensors(module))
        with file.reading():
            load_module(module, file.path)
        self.state = initial_state(module, optimizer_for(settings))
        self.trainer = LocalTrainer(module, settings, Recipe(loss_named(training.loss)), legacy)

    def learner(self, dataset: str, data_dir: Path | None, shard: str | None) -> ModuleLearner:
        """With a shard K/N, it trains on the K-th of N parts of the training data."""
        train, test = self._load(dataset, data_dir)
        if shard is not None:
            part, _, parts = (text.strip() for text in shard.partition("/"))
            if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
                raise InputError(
                    f"--shard is {shard!r}, but must be like 2/6, the second of six parts"
                )
            train = train.subset(split_iid(len(train), int(parts), seed=0)[int(part) - 1])
            # The totals must count each example once.
            if self._task.evaluation is not None:
                test = test.subset(split_iid(len(test), int(parts), seed=0)[int(part) - 1])
        return ModuleLearner(self.trainer, train, self._validation_set(), test)

    def _validation_set(self) -> Examples | None:
        name, protocol = self._file.training.validation, self._task.protocol
        if name is None or not protocol.reputation_interval:
            return None
        name, size = self._file.beside(name), protocol.validation_size or 0
        examples = DataReader().read(ConcatDataset(self._load(name, None)), name)
        if len(examples) != size:
            raise InputError(f"{name} has {len(examples)} examples, but validation_size is {size}")
        return examples

    def _load(self, name: str, data_dir: Path | None) -> tuple[Examples, Examples]:
        is_regression = self._file.training.loss != "cross-entropy"
        return load_dataset(name, data_dir, self._legacy, is_regression)

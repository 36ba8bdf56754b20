"""Tiny transformers models, drawn at random, with no wrapper and no loss of ours."""

import runpy
from functools import partial
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers

from dppfl.runs.folder import RunFolder
from tests.impl.learning.small import FLAGS, command, plain

EXAMPLE = Path(__file__).parents[3] / "examples/lora.py"
SIZES = {"dim": 16, "hidden_dim": 16, "n_layers": 1, "n_heads": 2, "max_position_embeddings": 16}
ADAMW = {"local_optimizer": partial(torch.optim.AdamW, lr=0.02)}


@pytest.fixture
def base(monkeypatch):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "was", "really", "bad", "good"]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.DistilBertTokenizer(vocabulary).save_pretrained("base")
    config = transformers.DistilBertConfig(vocab_size=len(words), **SIZES)
    transformers.DistilBertModel(config).save_pretrained("base")
    monkeypatch.setenv("BASE_MODEL", "base")


def test_the_lora_example_trains_its_adapters_and_head_alone(base):
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    model, result = example["lora_model"](), example["result"]
    assert result.parameters == model.get_nb_trainable_parameters()[0]
    assert (result.applied_rounds, result.test_accuracy is None) == (3, False)
    assert all(p.any() for name, p in model.named_parameters() if "lora_B" in name)
    for name, before in safetensors.torch.load_file("base/model.safetensors").items():
        layer, _, kind = name.rpartition(".")
        assert getattr(model.distilbert.get_submodule(layer), kind).equal(before)


def test_the_lora_example_as_an_app_stores_no_frozen_weights(base):
    summary = command("train", "--app", f"{EXAMPLE}:app", *FLAGS, "--out", "run", "--json").json()
    assert (summary["applied_rounds"], summary["test_accuracy"] is None) == (2, False)
    stored = safetensors.torch.load_file("run/model.safetensors")
    assert stored.keys() == {*RunFolder(Path("run")).setup().layout.trained, "dppfl.frozen_digest"}
    model = runpy.run_path(str(EXAMPLE))["lora_model"]()
    assert model.load_state_dict(stored, strict=False).unexpected_keys == ["dppfl.frozen_digest"]


def counting(start, length=6):
    return [(start + step) % 7 for step in range(length)]


def learnt(model, rows, **options):
    options = {"test": rows, **ADAMW, **options}
    return plain(model, [rows] * 3, optimizer="sgd", local_epochs=20, with_=options)


def test_a_causal_models_accuracy_is_of_the_next_token_and_metrics_get_padded_batches():
    def pad(items):
        rows = [torch.tensor(item["input_ids"]) for item in items]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        return {"input_ids": labels.clamp(min=0), "labels": labels}

    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=7, n_embd=16, n_layer=1, n_head=2, n_positions=8)
    rows = [{"input_ids": counting(row, 3 + row // 11)} for row in range(21)]
    metrics = {"tokens": lambda outputs, targets: (targets >= 0).sum()}
    result = learnt(transformers.GPT2LMHeadModel(config), rows, collate_fn=pad, metrics=metrics)
    assert (result.test_accuracy, result.test_metrics) == (1, {"tokens": 11 * 3 + 10 * 4})


def test_a_taggers_accuracy_is_of_the_same_token():
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(vocab_size=7, num_labels=6, **SIZES)
    rows = [{"input_ids": counting(i), "labels": [t % 6 for t in counting(i)]} for i in range(7)]
    assert learnt(transformers.DistilBertForTokenClassification(config), rows).test_accuracy == 1


def test_a_regression_takes_the_models_own_loss():
    torch.manual_seed(0)
    config = transformers.DistilBertConfig(vocab_size=7, num_labels=1, **SIZES)
    rows = [{"input_ids": [i], "label": i / 7} for i in range(7)]
    result = learnt(transformers.DistilBertForSequenceClassification(config), rows)
    assert (result.test_loss < 0.02, result.test_accuracy) == (True, None)

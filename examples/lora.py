"""DistilBERT with LoRA across four clients. It needs transformers and peft.

In Python:  python examples/lora.py
As an app:  dppfl train --app examples/lora.py:app --clients 4 --rounds 3
"""

import os
import random
from functools import cache, partial

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForSequenceClassification, AutoTokenizer, DataCollatorWithPadding

import dppfl

BASE = os.environ.get("BASE_MODEL", "distilbert/distilbert-base-uncased")
PAD_TO = int(os.environ.get("PAD_TO", 1))  # A batch's length in tokens is a multiple of this.
THINGS = ["film", "meal", "room", "book", "concert", "service", "journey", "lecture"]
WORDS = [
    ["bad", "awful", "dull", "poor", "boring", "nasty", "weak", "terrible", "horrible", "dreadful"],
    ["good", "great", "fine", "superb", "lovely", "nice", "fun", "excellent", "wonderful", "happy"],
]


def reviews(seed, count, held_out=False):
    """Made-up reviews, as a list of dicts. Held-out ones use words that no client trains on."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        label = draw.randrange(2)
        word = draw.choice(WORDS[label][7:] if held_out else WORDS[label][:7])
        text = f"the {draw.choice(THINGS)} was {'really ' * draw.randrange(3)}{word}"
        rows.append({**tokenizer(text), "labels": label})
    return rows


tokenizer = AutoTokenizer.from_pretrained(BASE)
options = {
    "collate_fn": DataCollatorWithPadding(tokenizer, pad_to_multiple_of=PAD_TO),
    "local_optimizer": partial(torch.optim.AdamW, lr=1e-3),
}


@cache  # In a simulation, all clients share the one model.
def lora_model():
    base = AutoModelForSequenceClassification.from_pretrained(BASE, num_labels=2)
    return get_peft_model(base, LoraConfig(task_type="SEQ_CLS", target_modules=["q_lin", "v_lin"]))


def app(site: dppfl.Site):
    data, test = reviews(site.index, 60), reviews(site.index, 20, held_out=True)
    return dppfl.TorchLearner(lora_model(), data, site.settings, test=test, **options)


if __name__ == "__main__":
    torch.manual_seed(0)
    clients, test = [reviews(index, 60) for index in range(4)], reviews(4, 80, held_out=True)
    settings = dppfl.Settings(rounds=3, optimizer="sgd")
    result = dppfl.train(lora_model(), clients, settings, test=test, **options)
    print(f"accuracy {result.test_accuracy:.3f}")

"""Accuracy and loss, reputation, clipping, time and bytes, and each client's record."""

from collections import Counter, defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from dppfl.report.charts import BLUE, GREY, ORANGE, PALETTE, SKY, Series, bar_chart, line_chart
from dppfl.report.markup import Content, note, section, table, tag
from dppfl.report.run import IN_THE_SUM, Fate, Run
from dppfl.report.wording import counted, data_size, duration, some
from dppfl_spec import Phase

_MOST_CLIENT_ROWS = 500
_PHASE_ORDER = ("TRAIN", *map(str, Phase), "SUM", "EVALUATE")


def learning(run: Run) -> Element:
    accuracy = [Series("validation", BLUE, [each.accuracy for each in run.history])]
    losses = [
        Series("validation", BLUE, [each.loss for each in run.history]),
        Series("clients' training", ORANGE, [each.train_loss for each in run.history]),
    ]
    charts = (
        line_chart("Accuracy", run.rounds, accuracy, share=True),
        line_chart("Loss", run.rounds, losses),
    )
    return section("learning", "Accuracy and loss", tag("div", *charts, class_="pair"))


def reputation(run: Run) -> Element:
    interval = run.setup.settings.reputation_interval
    if not (run.setup.scored and interval):
        return section("reputation", "Reputation", note("Never scored, so every client has 0.5."))
    scores = np.array([each.reputations for each in run.history])
    if run.clients <= len(PALETTE):
        lines = [
            Series(f"client {c}", PALETTE[c], scores[:, c].tolist()) for c in range(run.clients)
        ]
    else:
        lines = [
            Series("highest", SKY, scores.max(axis=1).tolist()),
            Series("median", BLUE, np.median(scores, axis=1).tolist()),
            Series("lowest", ORANGE, scores.min(axis=1).tolist()),
        ]
    often = "round" if interval == 1 else counted(interval, "round")
    meaning = f"Scored every {often}, from what clients report. It affects only grouping."
    chart = line_chart("After each round", run.rounds, lines)
    return section("reputation", "Reputation", chart, note(meaning))


def clipping(run: Run) -> Element:
    counts = [sum(each.clipped.values()) for each in run.history]
    limit = f"±{run.setup.settings.clip_range:g}"
    bounds = [each.error_bound for each in run.history]
    if any(counts):
        chart = bar_chart("Clipped values", run.rounds, [Series("all clients", ORANGE, counts)])
        words = [
            f"{counted(sum(counts), 'value')} in {counted(sum(map(bool, counts)), 'round')} lay "
            f"beyond {limit} (--clip-range), which biases the mean."
        ]
    else:
        bound = Series("bound on each value of the mean", GREY, bounds)
        chart = line_chart("Rounding error", run.rounds, [bound])
        words = [f"No value lay beyond {limit}, so none was clipped."]
    if largest := max(filter(None, bounds), default=None):
        words.append(f"Rounding moved a mean by at most {largest:.1e}.")
    if coarse := [each.round for each in run.history if each.coarse]:
        words.append(f"A heavy client set the scale and then left in these rounds: {some(coarse)}.")
    return section("clipping", "Clipping", chart, note(" ".join(words)))


def costs(run: Run) -> Element:
    seconds: dict[str, float] = defaultdict(float)
    sent: Counter[str] = Counter()
    for metrics in run.history:
        sent.update(metrics.bytes)
        for phase, spent in metrics.seconds.items():
            seconds[phase] += spent
    rounds, longest = len(run.history), max(seconds.values(), default=0)
    largest = max(sent.values(), default=0)
    rows = []
    for phase in dict.fromkeys((*_PHASE_ORDER, *seconds)):
        if phase in seconds:
            time, size = seconds[phase], sent.get(phase)
            row: list[Content] = [
                phase,
                duration(time),
                duration(time / rounds),
                _bar(time, longest),
            ]
            if size is not None:
                row += [data_size(size), data_size(size / rounds), _bar(size, largest)]
            rows.append(row + [""] * (7 - len(row)))
    header = "Phase", "Time", "A round", "", "Sent", "A round", ""
    meaning = (
        "Time is by the clock, for all parties one after another in a single process. "
        "Bytes are those that clients and members sent to the ledger."
    )
    return section("costs", "Time and bytes by phase", table(header, rows), note(meaning))


def _bar(value: float, largest: float) -> Element:
    return tag("div", class_="bar", style=f"width:{value / (largest or 1):.1%}")


def clients(run: Run) -> Element:
    invited = (run.fates != Fate.NOT_INVITED).sum(axis=0)
    summed = np.isin(run.fates, IN_THE_SUM).sum(axis=0)
    left, with_partner = ((run.fates == f).sum(axis=0) for f in (Fate.LEFT, Fate.PARTNER_LOST))
    clipped: Counter[int] = Counter()
    for metrics in run.history:
        clipped.update(metrics.clipped)
    columns = {
        "Examples": run.setup.client_sizes,
        "Weight": run.setup.weights,
        "Invited": invited.tolist(),
        "In the sum": summed.tolist(),
        "Left": left.tolist(),
        "Dropped with partner": with_partner.tolist(),
        "Clipped values": [clipped[client] for client in range(run.clients)],
    }
    shown = sorted(np.argsort(summed - invited, kind="stable")[:_MOST_CLIENT_ROWS].tolist())
    scores = run.history[-1].reputations
    rows = [
        (
            str(client),
            *(f"{values[client]:,}" for values in columns.values()),
            f"{scores[client]:.4f}",
        )
        for client in shown
    ]
    listing = section("clients", "Clients", table(("Client", *columns, "Reputation"), rows))
    if len(shown) < run.clients:
        listing.append(note(f"The {len(shown)} of {run.clients:,} clients that missed most sums."))
    return listing

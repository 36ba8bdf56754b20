"""Puts the page together."""

from dataclasses import asdict
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from dppfl.report import measures
from dppfl.report.markup import facts, note, section, tag
from dppfl.report.participation import attendance
from dppfl.report.rounds import round_by_round
from dppfl.report.run import Run
from dppfl.report.verdict import Verdict
from dppfl.report.wording import counted, data_size, duration, percent, span
from dppfl_spec import Outcome

# Even text that escaped its escaping could neither run nor fetch anything.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(run: Run, verdict: Verdict) -> bytes:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{run.name}: dppfl report"),
        tag("style", files("dppfl.report").joinpath("style.css").read_text("utf-8")),
    )
    audit = _audit(verdict)
    body = tag("body", tag("h1", f"Run {run.name}"), note(_description(run)))
    if run.history:
        scores = tag("div", measures.reputation(run), measures.clipping(run), class_="pair")
        body.extend([_headlines(run), audit, measures.learning(run), attendance(run)])
        body.extend([round_by_round(run), scores, measures.costs(run), measures.clients(run)])
    else:
        body.append(audit)
    body.append(_settings(run))
    page = tostring(tag("html", head, body, lang="en"), encoding="utf-8", method="html")
    return b"<!doctype html>\n" + bytes(page) + b"\n"


def _audit(verdict: Verdict) -> Element:
    box = tag("div", tag("b", f"Audit {verdict.status}. "), verdict.detail, id="audit")
    box.set("class", verdict.status.replace(" ", "-"))
    if verdict.status != "passed":
        box.append(note("Nothing on this page is verified."))
    else:
        items = (
            tag("li", f"{file}: {', '.join(parts)}") for file, parts in verdict.unchecked.items()
        )
        box.append(tag("details", tag("summary", "Not checked"), tag("ul", *items)))
    return box


def _description(run: Run) -> str:
    settings = run.setup.settings
    how = f"{settings.profile} profile, {settings.ledger} ledger"
    if settings.aggregation == "plain":
        how = "plain aggregation"
    state = f"Finished after {counted(run.recorded_rounds, 'round')}"
    if run.summary is None:
        state = f"Not finished: {run.recorded_rounds:,} of {counted(settings.rounds, 'round')}"
    text = f"{counted(run.clients, 'client')}, {how}. {state}."
    if len(run.history) < run.recorded_rounds:
        covered = span("round", run.rounds[0], run.rounds[-1])
        text += f" Test accuracy and the audit are of the whole run, and the rest of {covered}."
    return text


def _headlines(run: Run) -> Element:
    history = run.history
    accuracies = [each.accuracy for each in history if each.accuracy is not None]
    applied = sum(each.outcome == Outcome.APPLIED for each in history)
    invited = sum(len(each.invited) for each in history)
    summed = sum(len(each.included) for each in history)
    sent = sum(sum(each.bytes.values()) for each in history)
    figures = {
        "Test accuracy": percent(run.summary.test_accuracy if run.summary else None),
        "Validation accuracy": percent(accuracies[-1] if accuracies else None),
        "Rounds applied": f"{applied:,} of {len(history):,}",
        "Updates lost": f"{invited - summed:,} of {invited:,}",
        "Time": duration(sum(sum(each.seconds.values()) for each in history)),
        "Sent to the ledger": data_size(sent) if sent else "nothing",
    }
    return facts(figures.items(), "headlines")


def _settings(run: Run) -> Element:
    setup, summary = run.setup, run.summary
    entries = [
        *setup.labels.items(),
        *asdict(setup.settings).items(),
        ("validation examples", setup.validation_size),
        ("test examples", setup.test_size),
    ]
    digests = []
    if summary is not None:
        entries.append(("parameters", summary.parameters))
        digests = [("model digest", summary.model_digest), ("last block", summary.last_block)]
    shown = [
        facts(((name, str(value)) for name, value in pairs if value is not None), style)
        for pairs, style in ((entries, "settings"), (digests, "digests"))
    ]
    return section("settings", "Settings", *shown)

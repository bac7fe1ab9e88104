"""Lays out a report as tables, which the terminal and the HTML page both show."""

from collections.abc import Iterator
from dataclasses import dataclass

from auramask_rt.evaluate.quality.measures import quality_key
from auramask_rt.evaluate.reports.report import (
    CONFIDENCE,
    MATCH_TITLES,
    SEEN_IN_TRAINING,
    Distribution,
    Intervals,
    Recall,
    Report,
    Row,
    Shares,
)
from auramask_rt.evaluate.verification.matching import MIN_PEOPLE

EXPLANATIONS = {
    "recall": "matched with another, clean photo of the person",
    "matches_original": "matched with the photo that it was made from",
    "recall_with_both_treated": "matched with another photo of the person that was treated alike",
    "recall_when_relinked": "the same, with the threshold calibrated on treated photos",
    "found_in_search": "the person's clean photo is in the first {report.search_depth}, among {report.gallery} others",
}
VIEWS = {"face": "The face, against the look alone", "picture": "The whole picture, against the original"}
SHOWN_DIGITS = 16
"""How much of a digest a table shows. The JSON report has it all."""


@dataclass(frozen=True)
class Table:
    """A titled table whose cells are ready to print."""

    title: str
    headers: list[str]
    rows: list[list[str]]


def heading(report: Report) -> str:
    """Say what was measured, and where the thresholds come from."""
    sentences = [f"{report.pairs} same-person pairs, after JPEG {report.jpeg_quality}."]
    if report.false_accept_rate:
        sentences.append(
            f"Thresholds are calibrated on {report.people} people, "
            f"for a false-accept rate of {report.false_accept_rate:.1%}."
        )
    elif report.people < MIN_PEOPLE:
        sentences.append(f"{report.people} people are too few to measure a false-accept rate; that takes {MIN_PEOPLE}.")
    if published := ", ".join(judge.name for judge in report.judges if judge.threshold_is_published):
        sentences.append(f"The judge's own stated threshold is used for {published}.")
    return " ".join([*sentences, f"In brackets, {CONFIDENCE:.0%} intervals."])


def footing(report: Report) -> str:
    """Give the seed, the options, the backends and the versions."""
    facts = {"seed": "none" if report.seed is None else report.seed, "backend": " and ".join(report.backends)}
    for option in ("effort", "look_strength", "verify"):
        if values := sorted({str(row.options[option]) for row in report.rows if row.options}):
            facts[option] = " and ".join(values)
    return "Made with " + ", ".join(f"{name} {value}" for name, value in (facts | report.versions).items()) + "."


def tables(report: Report) -> Iterator[Table]:
    """Yield each table for which the report has figures."""
    protecting = [row for row in report.rows if row.protects and not row.condition]
    names = [judge.name for judge in report.judges]
    labels = {name: {SEEN_IN_TRAINING[row.trained_against[name]] for row in protecting} for name in names}
    judges = [f"{name}\n{min(each) if len(each) == 1 else 'varies; see below'}" for name, each in labels.items()]
    for measure, title in MATCH_TITLES.items():
        if any(any(row.intervals[measure].values()) for row in report.rows):
            rows = [[row.name, *_shares(getattr(row, measure), row.intervals[measure])] for row in report.rows]
            yield Table(f"{title}: {EXPLANATIONS[measure].format(report=report)}", ["", *judges], rows)
    if report.crossings:
        yield _recall_table("Recall with each photo under another method", judges, report.crossings)
    for row in protecting:
        yield from _group_tables(row, judges)
    if any(len(each) > 1 for each in labels.values()):
        rows = [[row.name, *(SEEN_IN_TRAINING[each] for each in row.trained_against.values())] for row in protecting]
        yield Table("Which judges each method was fitted against", ["", *names], rows)
    yield from _quality_tables(report)
    rows = [[row.name, *map(str, (row.scored, row.missed_by_judge, row.withheld))] for row in report.rows]
    yield Table("Pairs", ["", "scored", "missed by the judge", "withheld"], rows)
    rows = [
        [judge.name, f"{judge.threshold:.4f}", "stated" if judge.threshold_is_published else "calibrated"]
        for judge in report.judges
    ]
    yield Table("Thresholds", ["", "cosine", "source"], rows)
    rows = [[model.role, model.name, model.sha256[:SHOWN_DIGITS]] for model in report.models]
    yield Table("Models", ["", "file", "SHA-256 begins"], rows)


def as_text(report: Report) -> str:
    """Return the whole report for a terminal."""
    from tabulate import tabulate

    texts = (
        f"{table.title}\n"
        + tabulate(table.rows, table.headers, stralign="right", colalign=["left"], disable_numparse=True)
        for table in tables(report)
    )
    return "\n\n".join([heading(report), *texts, footing(report)])


def _recall_table(title: str, judges: list[str], recalls: list[Recall]) -> Table:
    rows = [[each.name, str(each.scored), *_shares(each.recall, each.recall_interval)] for each in recalls]
    return Table(title, ["", "pairs", *judges], rows)


def _group_tables(row: Row, judges: list[str]) -> Iterator[Table]:
    if not row.groups:
        return
    yield _recall_table(f"{MATCH_TITLES['recall']} by group: {row.name}", judges, list(row.groups))
    rows = [
        [
            group.name,
            str(group.photos),
            str(group.withheld_photos),
            *_shares(group.matches_original, group.matches_original_interval),
        ]
        for group in row.groups
    ]
    yield Table(f"{MATCH_TITLES['matches_original']} by group: {row.name}", ["", "photos", "withheld", *judges], rows)


def _quality_tables(report: Report) -> Iterator[Table]:
    if not (measured := [row for row in report.rows if row.quality]):
        return
    for view, title in VIEWS.items():
        keys = [quality_key(view, measure) for measure in report.quality_measures]
        rows = [[row.name, *(_mean(row.quality[key]) for key in keys)] for row in measured]
        yield Table(title, ["", *(measure.upper() for measure in report.quality_measures)], rows)


def _shares(shares: Shares, intervals: Intervals) -> list[str]:
    return [
        f"{shares[judge]:.1%} ({interval[0]:.0%} to {interval[1]:.0%})" if interval else "-"
        for judge, interval in intervals.items()
    ]


def _mean(values: Distribution) -> str:
    return f"{values.mean:#.3g} ({values.interval[0]:#.3g} to {values.interval[1]:#.3g})"

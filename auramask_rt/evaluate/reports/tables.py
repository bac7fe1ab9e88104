"""A report as tables, which the terminal and the HTML page both show."""

from collections.abc import Iterator
from dataclasses import dataclass

from auramask_rt.evaluate.reports.report import CONFIDENCE, STANDING, Distribution, Group, Intervals, Report, Shares

MATCHES = {
    "recall": "Matched with another, clean photo of the person (recall)",
    "matches_original": "Matched with its own original (the paper's distance divergence)",
    "recall_with_both_treated": "Matched with another photo that was treated alike",
    "recall_when_relinked": "The same, with the threshold set again on treated photos",
}
VIEWS = {"face": "The face, against the look alone", "picture": "The whole picture, against the original"}


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]


def heading(report: Report) -> str:
    published = ", ".join(judge.name for judge in report.judges if judge.threshold_is_published)
    return (
        f"{report.pairs} same-person pairs, after JPEG {report.jpeg_quality}, at a false-accept rate of "
        f"{report.false_accept_rate:.1%}{f' ({published}: at the published threshold)' if published else ''}. "
        f"In brackets, {CONFIDENCE:.0%} intervals."
    )


def tables(report: Report) -> Iterator[Table]:
    protecting = [row for row in report.rows if row.quality]
    standings = [{STANDING[row.trained_against[each.name]] for row in protecting} for each in report.judges]
    judges = [
        f"{each.name}\n{'varies; see below' if len(standing) > 1 else STANDING[each.trained_against]}"
        for each, standing in zip(report.judges, standings, strict=True)
    ]
    for measure, title in MATCHES.items():
        rows = [[row.name, *_shares(getattr(row, measure), row.intervals[measure])] for row in report.rows]
        yield Table(title, ["", *judges], rows)
    if report.crossings:
        yield _groups("Matched, with each photo under another method", judges, report.crossings)
    yield from (_groups(f"Recall by group: {row.name}", judges, row.groups) for row in protecting if row.groups)
    if any(len(each) > 1 for each in standings):
        rows = [[row.name, *(STANDING[each] for each in row.trained_against.values())] for row in protecting]
        yield Table("What each method knew of each judge", ["", *(each.name for each in report.judges)], rows)
    for view, title in VIEWS.items() if protecting else ():
        names = [name for name in protecting[0].quality if name.startswith(view)]
        rows = [[row.name, *(_mean(row.quality[name]) for name in names)] for row in protecting]
        yield Table(title, ["", *(name.split()[1].upper() for name in names)], rows)
    rows = [[row.name, *map(str, (row.scored, row.missed_by_judge, row.withheld))] for row in report.rows]
    yield Table("Pairs", ["", "scored", "missed by the judge", "withheld"], rows)


def verification_tables(report: Report) -> str:
    from tabulate import tabulate

    options = {"stralign": "right", "colalign": ["left"], "disable_numparse": True}
    texts = (f"{each.title}\n{tabulate(each.rows, each.headers, **options)}" for each in tables(report))  # type: ignore[arg-type]
    return "\n\n".join([heading(report), *texts])


def _groups(title: str, judges: list[str], groups: list[Group]) -> Table:
    rows = [[each.name, str(each.scored), *_shares(each.recall, each.recall_interval)] for each in groups]
    return Table(title, ["", "pairs", *judges], rows)


def _shares(shares: Shares, intervals: Intervals) -> list[str]:
    return [
        f"{shares[judge]:.1%} ({interval[0]:.0%} to {interval[1]:.0%})" if interval else "-"
        for judge, interval in intervals.items()
    ]


def _mean(values: Distribution) -> str:
    return f"{values.mean:#.3g} ({values.interval[0]:#.3g} to {values.interval[1]:#.3g})"

"""A report as text."""

from auramask_rt.evaluate.report import CONFIDENCE, STANDING, Group, Report, Row

MEASURES = {
    "matches_original": "Matched with its own original",
    "recall_with_both_treated": "Matched with another photo that was treated alike",
    "recall_when_relinked": "The same, with the threshold set again on treated photos",
}


def verification_tables(report: Report) -> str:
    from tabulate import tabulate

    judges = [f"{judge.name}\n{STANDING[judge.trained_against]}" for judge in report.judges]
    recalls = [[row.name, *_recalls(row)] for row in report.rows]
    parts = [
        f"{report.pairs} same-person pairs, after JPEG {report.jpeg_quality}, "
        f"at a false-accept rate of {report.false_accept_rate:.1%}",
        f"Matched with another, clean photo of the person (recall, with its {CONFIDENCE:.0%} interval)\n"
        + tabulate(recalls, ["", *judges], stralign="right", colalign=["left"]),
    ]
    for measure, title in MEASURES.items():
        rows = [[row.name, *getattr(row, measure).values()] for row in report.rows]
        parts.append(f"{title}\n{tabulate(rows, ['', *judges], floatfmt='.1%', missingval='-')}")
    for row in (row for row in report.rows if row.groups and row.strength):
        rows = [[group.name, group.scored, *_recalls(group)] for group in row.groups]
        parts.append(f"Recall by group: {row.name}\n{tabulate(rows, ['', 'pairs', *judges])}")
    rows = [
        [row.name, row.scored, row.missed_by_judge, row.withheld, row.ssim, row.psnr, row.perceptual]
        for row in report.rows
    ]
    headers = ["", "pairs\nscored", "missed by\nthe judge", "withheld\nby apply", "face\nSSIM", "face\nPSNR"]
    formats = ("", "", "", "", ".3f", ".1f", ".3f")
    parts.append(tabulate(rows, [*headers, "perceptual\ndistance"], floatfmt=formats, missingval="-"))
    return "\n\n".join(parts)


def _recalls(row: Row | Group) -> list[str]:
    return [
        f"{row.recall[judge]:.1%} ({interval[0]:.0%} to {interval[1]:.0%})" if interval else "-"
        for judge, interval in row.recall_interval.items()
    ]

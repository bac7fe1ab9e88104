"""A report as text."""

from auramask_rt.evaluate.verification import Report

STANDING = {True: "trained-against", False: "unseen", None: "maybe trained-against"}
MEASURES = {
    "recall": "Matched with another, clean photo of the person (recall)",
    "matches_original": "Matched with its own original",
    "recall_with_both_treated": "Matched with another photo that was treated alike",
}


def verification_tables(report: Report) -> str:
    from tabulate import tabulate

    judges = [f"{judge.name}\n{STANDING[judge.trained_against]}" for judge in report.judges]
    parts = [
        f"{report.pairs} same-person pairs, after JPEG {report.jpeg_quality}, "
        f"at a false-accept rate of {report.false_accept_rate:.1%}"
    ]
    for measure, title in MEASURES.items():
        rows = [[row.name, *getattr(row, measure).values()] for row in report.rows]
        parts.append(f"{title}\n{tabulate(rows, ['', *judges], floatfmt='.1%', missingval='-')}")
    rows = [[row.name, row.scored, row.missed_by_judge, row.withheld, row.ssim, row.psnr] for row in report.rows]
    headers = ["", "pairs\nscored", "missed by\nthe judge", "withheld\nby apply", "face\nSSIM", "face\nPSNR"]
    parts.append(tabulate(rows, headers, floatfmt=("", "", "", "", ".3f", ".1f"), missingval="-"))
    return "\n\n".join(parts)

"""Draws a report's plots."""

import io

from matplotlib.figure import Figure

from auramask_rt.evaluate.reports.report import MATCH_TITLES, PERCENTILES, SEEN_IN_TRAINING, Report

PANELS = ("recall", "matches_original", "recall_with_both_treated")


def tradeoff(report: Report) -> bytes:
    """Plot protection against face quality, as a PNG. A line joins the strengths of one method."""
    rows = sorted((row for row in report.rows if row.ssim is not None), key=lambda row: row.strength or 0)
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, measure in zip(panels, PANELS, strict=True):
        for name in dict.fromkeys(row.method for row in rows):
            for judge in (each.name for each in report.judges):
                scored = [row for row in rows if row.method == name and getattr(row, measure)[judge] is not None]
                if not scored:
                    continue
                points = [(row.ssim or 0, 100 * getattr(row, measure)[judge]) for row in scored]
                trained_against = scored[0].trained_against[judge]
                label = _literal(f"{name}: {judge} ({SEEN_IN_TRAINING[trained_against]})")
                axes.plot(*zip(*points, strict=True), "o--" if trained_against else "o-", label=label, ms=4)
                for row, point in zip(scored, points, strict=True):
                    if row.strength and judge == report.judges[0].name:
                        axes.annotate(
                            f"{row.strength:g}", point, (-4, 5), textcoords="offset points", ha="right", size=8
                        )
        axes.set(title=MATCH_TITLES[measure], xlabel="face SSIM, with each point's strength", ylim=(-2, 105))
        axes.grid(alpha=0.3)
        axes.locator_params(axis="x", nbins=5)
    panels[0].set_ylabel("% matched")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.set_figheight(3.6 + 0.1 * len(labels))
    figure.legend(handles, labels, loc="outside lower center", ncols=2, fontsize=8)
    return _png(figure)


def distributions(report: Report) -> bytes:
    """Plot each measure of quality as boxes with whiskers from the 5th to the 95th percentile, as a PNG."""
    rows = [row for row in report.rows if row.quality][::-1]
    names = list(rows[0].quality)
    figure = Figure(figsize=(11, 2 * (0.8 + 0.3 * len(rows))), layout="constrained")
    for axes, name in zip(figure.subplots(2, len(names) // 2, sharey=True).flat, names, strict=True):
        parts = ("whislo", "q1", "med", "q3", "whishi")
        boxes = [{k: row.quality[name].percentiles[p] for k, p in zip(parts, PERCENTILES, strict=True)} for row in rows]
        axes.bxp(boxes, orientation="horizontal", showfliers=False, widths=0.6, manage_ticks=False)
        axes.set_yticks(range(1, len(rows) + 1), [_literal(row.name) for row in rows], size=8)
        axes.locator_params(axis="x", nbins=3)
        axes.set_title(name, size=9)
    return _png(figure)


def _literal(text: str) -> str:
    """Keep matplotlib from reading a name as a formula."""
    return text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    encoded = io.BytesIO()
    figure.savefig(encoded, format="png", dpi=100)
    return encoded.getvalue()

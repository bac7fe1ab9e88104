"""Protection against face quality, across strengths."""

from pathlib import Path

from matplotlib.figure import Figure

from auramask_rt.evaluate.report import STANDING, Report
from auramask_rt.runtime.files import atomic_path

PANELS = {
    "recall": "Another, clean photo",
    "matches_original": "Its own original",
    "recall_with_both_treated": "Another protected photo",
}


def draw_tradeoff(report: Report, path: Path) -> None:
    rows = sorted((row for row in report.rows if row.ssim is not None), key=lambda row: row.strength or 0)
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (measure, title) in zip(panels, PANELS.items(), strict=True):
        for look in dict.fromkeys(row.look for row in rows):
            for judge in report.judges:
                scored = [row for row in rows if row.look == look and getattr(row, measure)[judge.name] is not None]
                points = [(row.ssim, 100 * getattr(row, measure)[judge.name]) for row in scored]
                label = f"{look}, {judge.name} ({STANDING[judge.trained_against]})".replace("$", r"\$")
                axes.plot(*zip(*points, strict=True), "o--" if judge.trained_against else "o-", label=label, ms=4)
                for row, point in zip(scored, points, strict=True) if judge is report.judges[0] else ():
                    axes.annotate(f"{row.strength:g}", point, (-4, 5), textcoords="offset points", ha="right", size=8)
        axes.set(title=title, xlabel="face SSIM, with each point's strength", ylim=(-2, 105))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("% matched")
    panels[0].legend(fontsize=8)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=100)

"""Writes reports as self-contained HTML pages."""

from pathlib import Path
from typing import Any

from auramask_rt.evaluate.reports.report import SEEN_IN_TRAINING, Report
from auramask_rt.evaluate.reports.tables import footing, heading, tables
from auramask_rt.evaluate.reports.thumbnails import data_url
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path

MARK = b'<meta name="generator" content="aurart">'


def check_replaceable(path: Path) -> None:
    """Refuse `path` if anything but an earlier report is there."""
    if path.exists() and not (path.is_file() and MARK in path.read_bytes()[:200]):
        raise AurartError(f"{path}: exists and is not an earlier report. Choose another name.")


def write_page(template: str, path: Path, **values: Any) -> None:
    """Fill `template` with `values`, escaped, and write it to `path` for its owner's eyes alone."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template(template).render(values, seen_in_training=SEEN_IN_TRAINING)
    with atomic_path(path) as partial:
        partial.touch(0o600)  # it shows bare faces
        partial.write_text(page, "utf-8", "replace")


def write_evaluation(report: Report, path: Path) -> None:
    """Write `report` as one HTML file, with its tables, plots and example faces. It needs matplotlib."""
    from auramask_rt.evaluate.reports.plot import distributions, tradeoff

    drawn = [tradeoff(report), distributions(report)] if any(row.quality for row in report.rows) else []
    plots = [data_url(each, "png") for each in drawn]
    texts = {"heading": heading(report), "footing": footing(report)}
    write_page("evaluation.html", path, report=report, tables=tables(report), plots=plots, **texts)

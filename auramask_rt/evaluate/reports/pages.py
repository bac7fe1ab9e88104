"""Self-contained HTML pages."""

from pathlib import Path
from typing import Any

from auramask_rt.evaluate.reports.report import STANDING, Report
from auramask_rt.evaluate.reports.tables import heading, tables
from auramask_rt.evaluate.reports.thumbnails import data_url
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.files import atomic_path

MARK = b'<meta name="generator" content="aurart">'


def check_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and MARK in path.read_bytes()[:200]):
        raise AurartError(f"{path}: exists and is not an earlier report. Choose another name.")


def write_page(template: str, path: Path, **values: Any) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template(template).render(values, standing=STANDING)
    with atomic_path(path) as partial:
        partial.touch(0o600)  # it shows bare faces
        partial.write_text(page, "utf-8", "replace")


def write_evaluation(report: Report, path: Path) -> None:
    from auramask_rt.evaluate.reports.plot import distributions, tradeoff

    drawn = [tradeoff(report), distributions(report)] if any(row.quality for row in report.rows) else []
    plots = [data_url(each, "png") for each in drawn]
    write_page("evaluation.html", path, report=report, heading=heading(report), tables=tables(report), plots=plots)

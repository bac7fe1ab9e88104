"""The `aurart` command. Each subcommand parses and prints, and imports its heavy parts only when it runs."""

import signal
from typing import Any

import click
import cv2

from auramask_rt.cli.apply import apply
from auramask_rt.cli.audit import audit
from auramask_rt.cli.bars import ProgressBars
from auramask_rt.cli.bench import bench
from auramask_rt.cli.camera import camera
from auramask_rt.cli.detector import detector
from auramask_rt.cli.doctor import doctor
from auramask_rt.cli.evaluate import evaluate
from auramask_rt.cli.export import export
from auramask_rt.cli.fuse import fuse
from auramask_rt.cli.looks import looks
from auramask_rt.cli.recogniser import recogniser
from auramask_rt.cli.serve import serve
from auramask_rt.cli.terminal import printable
from auramask_rt.cli.train import train
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.progress import reporting_progress


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with reporting_progress(ProgressBars()):
                return super().invoke(ctx)
        except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
            raise  # click ends quietly on the first, and prints a group's help for the second
        except (AurartError, OSError) as error:
            raise click.ClickException(printable(error)) from error
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message()), error.ctx) from error


@click.group(
    cls=_Commands,
    commands=[apply, audit, bench, camera, detector, doctor, evaluate, export, fuse, looks, recogniser, serve, train],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="auramask-rt")
def main() -> None:
    """Photo filters that stop face recognisers from matching the person. Start with: aurart apply photos/"""
    # A kill then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Photos, tiles and bands share the cores already, and OpenCV's own threads would only wait for one.
    cv2.setNumThreads(1)

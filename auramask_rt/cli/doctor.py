"""`aurart doctor`."""

import json
from dataclasses import asdict

import click

from auramask_rt.cli import options
from auramask_rt.cli.terminal import echo, printable
from auramask_rt.runtime import installation
from auramask_rt.runtime.backends import INSTALL
from auramask_rt.runtime.protector import Protector


@click.command()
@options.defense
@options.as_json
def doctor(defense: str, as_json: bool) -> None:
    """Say what works here, and how to get what is missing."""
    with Protector(defense) as protector:
        chosen, path = protector.backend.name, protector.defense
    sections = {
        "hardware": [installation.examine_gpu()],
        "backends": [installation.examine_backend(name, path) for name in INSTALL],
        "jobs": [installation.examine_job(job) for job in installation.JOBS],
        "libraries": [installation.examine_opencv()],
    }
    versions = installation.installed_versions()
    if as_json:
        findings = {title: list(map(asdict, section)) for title, section in sections.items()}
        echo(json.dumps({"backend": chosen, **findings, "versions": versions}, indent=2))
        return
    for title, section in sections.items():
        echo(title.capitalize())
        for finding in section:
            echo(f"  {'yes' if finding.works else 'no':3}  {finding.name:26} {finding.detail}".rstrip())
    echo("Versions\n  " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    echo(f"\napply will run {printable(defense)} on {chosen}.")

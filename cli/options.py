"""The option that every command takes."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_FOLDER = Path("config")
Folder = Annotated[
    Path,
    typer.Option(
        "--config", envvar="COUNTERSIGN_CONFIG", metavar="DIR", help="The folder of policy.yaml and agent.yaml."
    ),
]

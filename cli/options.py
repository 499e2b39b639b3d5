"""The options that several commands take."""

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
Since = Annotated[str, typer.Option(metavar="SPAN", help="How far back: 12h, 30d, 2w or 2026-12-01.")]

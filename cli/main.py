"""The commands. Each imports what it needs when it runs, which keeps `--help` quick."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from config.problems import ConfigError, Stop

commands = typer.Typer(
    help="A Slack agent whose risky tool calls wait for a person's approval.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEFAULT_FOLDER = Path("config")
Folder = Annotated[
    Path,
    typer.Option(
        "--config", envvar="COUNTERSIGN_CONFIG", metavar="DIR", help="The folder of policy.yaml and agent.yaml."
    ),
]


def app() -> None:
    try:
        commands()
    except (ConfigError, Stop) as problem:
        sys.exit(str(problem))


@commands.callback()
def read_dotenv() -> None:
    from config.settings import load_settings

    load_settings()  # before the options are read, so that .env can hold COUNTERSIGN_CONFIG


@commands.command()
def run(config: Folder = DEFAULT_FOLDER) -> None:
    """Run the bot."""
    from cli.run import run
    from cli.signals import stop_as_on_ctrl_c

    stop_as_on_ctrl_c()
    run(config)


@commands.command()
def demo(
    config: Folder = DEFAULT_FOLDER,
    model: Annotated[str | None, typer.Option(help="A real model, such as bedrock_converse:MODEL_ID.")] = None,
) -> None:
    """Try the bot in a local Slack, in the browser.

    With no ./config, it uses the sample policy. Tool calls really go to the servers in agent.yaml.
    """
    from cli.demo import demo

    has_none = config == DEFAULT_FOLDER and not (config / "policy.yaml").exists()
    demo(Path(str(files("config"))) if has_none else config, model)


@commands.command()
def check(config: Folder = DEFAULT_FOLDER) -> None:
    """Find every mistake in the policy, and run its tests."""
    from cli.check import check
    from cli.offline import existing

    raise typer.Exit(check(existing(config)))


@commands.command()
def manifest(
    config: Folder = DEFAULT_FOLDER,
    name: Annotated[str, typer.Option(help="The bot's name in Slack.")] = "Countersign",
    url: Annotated[str | None, typer.Option(help="The bot's public address, for HTTP instead of Socket Mode.")] = None,
) -> None:
    """Print the manifest to create the Slack app from."""
    from bot.manifest import manifest

    print(json.dumps(manifest(name, url), indent=2, ensure_ascii=False))

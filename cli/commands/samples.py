"""The samples that `init` writes and `demo` plays."""

from collections.abc import Mapping
from pathlib import Path

from cli.options import Sample
from countersign.settings.agent_file import McpServer


def folder_of(sample: Sample) -> Path:
    """Return the folder of a sample's policy.yaml and agent.yaml: inside the wheel, or else in the checkout."""
    cli = Path(__file__).parents[1]
    config = cli / "sample_config" if (cli / "sample_config").is_dir() else cli.with_name("config")
    return config if sample == Sample.support else config / sample


def sample_behind(servers: Mapping[str, McpServer]) -> Sample | None:
    """The sample whose tools these are, so that a folder from `init` plays as the sample does."""
    for server in servers.values():
        if server.command == "countersign-mcp":
            return Sample.operations if any(word.endswith("operations") for word in server.args) else Sample.support
    return None

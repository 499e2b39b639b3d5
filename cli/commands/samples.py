"""The samples that `init` writes and `demo` plays."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from cli.options import Sample
from countersign.settings.agent_file import McpServer


def folder_of(sample: Sample) -> Path:
    """Where its policy.yaml and agent.yaml are."""
    config = Path(str(files("config")))
    return config if sample == Sample.support else config / sample


def sample_behind(servers: Mapping[str, McpServer]) -> Sample | None:
    """The sample whose tools these are, so that a folder from `init` plays as the sample does."""
    for server in servers.values():
        if server.command == "countersign-mcp":
            return Sample.operations if any(word.endswith("operations") for word in server.args) else Sample.support
    return None

import json
from functools import cache

import pytest
from botocore.loaders import JSONFileLoader

from cli.server.logs import set_up_logs
from tests.harness.world import SAMPLE_CALLERS, SAMPLE_POLICY


@pytest.fixture
def folder(company_server, tmp_path):
    """The sample policy, and an agent.yaml that points at the running sample company."""
    company_server.reset()
    (tmp_path / "policy.yaml").write_text(SAMPLE_POLICY, encoding="utf-8")
    agent = {"model": "none", "mcp_servers": {"company": {"url": company_server.url}}, **SAMPLE_CALLERS}
    (tmp_path / "agent.yaml").write_text(json.dumps(agent))
    return tmp_path


@pytest.fixture(scope="session", autouse=True)
def aws_descriptions_are_read_once():
    """Each Bedrock client would parse megabytes of JSON again."""
    JSONFileLoader.load_file = staticmethod(cache(JSONFileLoader().load_file))


@pytest.fixture(autouse=True)
def logs_as_before():
    """The commands turn logging down for their whole process."""
    yield
    set_up_logs()

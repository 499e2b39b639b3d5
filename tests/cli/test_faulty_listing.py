"""What `check` and `doctor` say of a server that lists a faulty tool."""

import asyncio

from cli.commands.check import check
from tests.cli.test_doctor import clinic  # noqa: F401
from tests.harness.careless_server import careless_server, tool
from tests.harness.world import BASE_POLICY

POLICY = f"""{BASE_POLICY}
gates:
  - {{name: g, tools: [pay, void], gate_type: conditional, condition: days == null or days > 3, approvers: [cs_lead]}}
tests: [{{name: open-ended, tool: pay, args: {{days: null}}, expect: {{outcome: review}}}}]
"""


async def test_they_name_it_and_check_the_others(clinic, tmp_path, capsys):  # noqa: F811
    schema = {"type": "object", "properties": {"days": {"type": "integer", "nullable": True}}}
    pages = {"": {"tools": [tool("pay", inputSchema=schema), tool("void", inputSchema=None)]}}
    async with careless_server(tmp_path, pages=pages) as entry:
        clinic.agent["mcp_servers"]["odd"] = entry
        assert await clinic.visit(), clinic.output
        clinic.says("warning MCP server odd", "The tool 'void' is left out: its `inputSchema`")

        (clinic.folder / "policy.yaml").write_text(POLICY)
        status = await asyncio.to_thread(check, clinic.folder)
    output = capsys.readouterr().out
    assert status == 0 and "On the tool server `odd`: The tool 'void' is left out" in output, output

"""`countersign run` as it is deployed, and as a new user gets it wrong."""

import asyncio
import os
import socket
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest

from cli.commands.run import run
from countersign.settings.errors import ConfigError, UsageError
from sandbox.slack import Sandbox
from tests.harness.fake_bedrock import Bedrock, complaints_about
from tests.harness.processes import PROGRAM, Processes
from tests.harness.world import JIWOO, POLICY, YUNA


@pytest.fixture
async def slack():
    sandbox = Sandbox()
    await sandbox.start()
    yield sandbox
    await sandbox.stop()


@pytest.fixture
async def bedrock():
    async with Bedrock() as stub:
        yield stub
    assert not stub.complaints


@pytest.fixture
async def processes(tmp_path, slack, bedrock, company_server):
    company_server.reset()
    async with Processes(tmp_path, slack, bedrock, company_server) as processes:
        yield processes


@pytest.fixture
def data():
    """A folder for an embedded Postgres, with a path that is short enough for its socket."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


async def test_a_request_outlives_its_process_and_a_thread_outlives_a_model_error(
    data, processes, slack, bedrock, company_server, replica_forks
):
    processes.environment |= {"COUNTERSIGN_DATA": data}
    first = await processes.start()
    thread = await slack.send_dm(JIWOO, "refund 1000 C003\nrefund 60000 C002")
    card = await slack.wait_for("#approvals", "C002")
    await slack.until(lambda: company_server.refunds == [1000])
    assert await first.terminate() == 0
    assert (data / "postgres/PG_VERSION").exists() and not (data / "postgres/postmaster.pid").exists()

    processes.hurry(replica_forks)  # the first was the installed command, from a cold start
    second = await processes.start()
    assert await slack.click(YUNA, card, "Approve")
    await slack.wait_for(JIWOO, "Result:", thread)
    assert bedrock.requests == 2

    bedrock.fail("ValidationException")
    await slack.send_dm(JIWOO, "Thanks", thread)
    await slack.wait_for(JIWOO, "Sorry, I couldn't get an answer", thread)
    assert bedrock.requests == 3  # a 400 is not tried again

    bedrock.fail("ThrottlingException")
    await slack.send_dm(JIWOO, "고맙습니다", thread)
    await slack.wait_for(JIWOO, "Heard: 고맙습니다", thread)
    assert bedrock.requests == 5

    assert await second.terminate() == 0
    assert company_server.refunds == [1000, 60_000]
    assert not slack.refusals
    assert "model_failed" in processes.logs
    for unwanted in (slack.bot_token, slack.app_token, processes.environment["AWS_SECRET_ACCESS_KEY"], "Traceback"):
        assert unwanted not in processes.logs


async def test_the_procfile_refuses_to_keep_the_record_on_a_disk_that_is_wiped(processes):
    root = Path(__file__).parents[2]
    (processes.folder / "bin").symlink_to(root / "bin")
    commands = dict(line.split(": ", 1) for line in (root / "Procfile").read_text().splitlines())
    assert commands["web"].replace("HOST=0.0.0.0 ", "") == commands["worker"]
    worker = processes.launch(["sh", "-c", commands["worker"]], PATH=f"{PROGRAM.parent}:{os.defpath}")
    assert await worker.exit_code() == 1
    assert "DATABASE_URL is not set" in worker.log
    assert not (processes.folder / "data/postgres").exists()


@pytest.fixture
def refusal(processes, database_url, monkeypatch):
    """Runs the command in this process, and gives the message that it stops with."""
    monkeypatch.chdir(processes.folder)

    async def refusal(folder=processes.config, **changes):
        variables = processes.environment | {"DATABASE_URL": database_url, "PORT": "0"} | changes
        environment = {name: value for name, value in variables.items() if value}
        with patch.dict(os.environ, environment, clear=True), pytest.raises((ConfigError, UsageError)) as stopped:
            await asyncio.to_thread(run, folder)
        return str(stopped.value)

    return refusal


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"SLACK_BOT_TOKEN": None, "SLACK_APP_TOKEN": None}, "Set SLACK_BOT_TOKEN, and SLACK_APP_TOKEN"),
        ({"SLACK_BOT_TOKEN": "xoxb-hunter2"}, "invalid_auth). Check SLACK_BOT_TOKEN"),
        ({"SLACK_APP_TOKEN": "xapp-hunter2"}, "SLACK_APP_TOKEN must be an app-level token"),
        ({"DATABASE_URL": "mysql://me:hunter2@127.0.0.1/db"}, "DATABASE_URL is not a Postgres address"),
        ({"DATABASE_URL": None, "COUNTERSIGN_DATA": "config/policy.yaml"}, "Set COUNTERSIGN_DATA to a folder"),
        ({"DATABASE_URL": None, "DYNO": "worker.1"}, "DATABASE_URL is not set"),
        ({"BEDROCK_MODEL_ID": None}, "agent.yaml:1: BEDROCK_MODEL_ID is not set"),
        ({"AWS_REGION": None}, "Bedrock needs a region. Set AWS_REGION"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "No AWS credentials were found"),
    ],
)
async def test_a_wrong_setting_is_named(refusal, mistake, advice):
    message = await refusal(**mistake)
    assert advice in message
    assert "hunter2" not in message


async def test_a_database_that_does_not_answer_is_named(refusal):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        message = await refusal(DATABASE_URL=f"postgresql://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/db")
    assert "Postgres cannot be reached. Check DATABASE_URL" in message
    assert "hunter2" not in message


async def test_a_missing_config_folder_is_named(refusal, tmp_path):
    assert "Give --config the folder" in await refusal(tmp_path / "nowhere")


async def test_an_unknown_policy_key_is_named_with_its_line(refusal, processes):
    (processes.config / "policy.yaml").write_text(POLICY.replace("admins:", "admin:"), encoding="utf-8")
    assert "policy.yaml:4: Unknown key `admin`. Did you mean `admins`?" in await refusal()


HELLO = {"role": "user", "content": [{"text": "Hello"}]}
CALL = {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a", "name": "get_order", "input": {}}}]}


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([HELLO, HELLO], "alternate"),
        ([{"role": "user", "content": [{"text": " "}]}], "blank"),
        ([HELLO, CALL, HELLO], "followed by results for []"),
        ([HELLO, CALL], "toolConfig"),
    ],
)
def test_the_stub_complains_of_what_bedrock_refuses(messages, complaint):
    assert complaint in " ".join(complaints_about({"messages": messages}))

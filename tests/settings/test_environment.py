import os
from pathlib import Path
from unittest.mock import patch

import pytest

from countersign.settings.environment import Settings, load_settings
from countersign.settings.errors import ConfigError

EXAMPLE = Path(__file__).parents[2] / ".env.example"


@pytest.fixture(autouse=True)
def empty_folder_and_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, {"HOME": str(tmp_path)}, clear=True):
        yield


def test_the_example_names_every_setting_and_sets_none():
    example = EXAMPLE.read_text()
    assert [name for name in Settings.model_fields if f"{name.upper()}=" not in example] == []
    Path(".env").write_text(example)
    settings = load_settings()
    assert (settings.slack_bot_token, settings.host, settings.port) == (None, "127.0.0.1", 3000)


def test_dotenv_reaches_the_environment_and_real_variables_win():
    text = "SLACK_BOT_TOKEN=hunter2\nPORT=1\nAWS_REGION=ap-northeast-2\n"
    Path(".env").write_text(text, encoding="utf-8-sig", newline="\r\n")
    os.environ["PORT"] = "2"
    settings = load_settings()
    assert (settings.slack_bot_token.get_secret_value(), settings.port) == ("hunter2", 2)
    assert os.environ["AWS_REGION"] == "ap-northeast-2"
    assert "hunter2" not in repr(settings)


def test_an_empty_variable_does_not_hide_the_one_in_dotenv():
    Path(".env").write_text("PORT=1\n")
    os.environ["PORT"] = ""
    assert load_settings().port == 1


def test_addresses_and_folders_are_made_ready_for_use(tmp_path):
    os.environ.update(SLACK_API_URL="http://127.0.0.1:9/api", COUNTERSIGN_DATA="~/data")
    settings = load_settings()
    assert (settings.slack_api_url, settings.countersign_data) == ("http://127.0.0.1:9/api/", tmp_path / "data")


def test_every_bad_variable_is_named():
    os.environ.update(PORT="eighty", SLACK_API_URL="slack.com")
    with pytest.raises(ConfigError) as refusal:
        load_settings()
    assert [problem.message.split(":")[0] for problem in refusal.value.problems] == ["SLACK_API_URL", "PORT"]


def test_a_dotenv_that_is_not_utf8():
    Path(".env").write_text("PORT=1", encoding="utf-16")
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load_settings()

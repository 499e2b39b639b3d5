import subprocess
import sys


def test_the_models_libraries_are_not_loaded_until_there_is_a_model():
    code = "import sys, cli.commands.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert "cli.server.replica" in loaded
    assert {"langchain", "langchain_core", "langgraph", "botocore"}.isdisjoint(loaded)

"""The harness's own promises: a hung test ends, and a missing browser is never passed over in silence."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.servers

ROOT = Path(__file__).parents[2]

HANGS = {
    "in a callback": """
import asyncio, time
def test_it():
    async def wait():
        asyncio.get_running_loop().call_soon(time.sleep, 600)
        await asyncio.Event().wait()
    asyncio.run(wait())
""",
    "in a Hypothesis example": """
import time
from hypothesis import given, strategies
@given(strategies.none())
def test_it(nothing):
    time.sleep(600)
""",
    "in the teardown of a failure": """
import time
def test_it(request):
    request.addfinalizer(lambda: time.sleep(600))
    assert False
""",
}


@pytest.fixture
def run(tmp_path):
    """Runs pytest on one file, on a machine with no browser."""
    environment = {
        "PATH": str(tmp_path),
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path / "browsers"),
    }

    def run(source, *options, **variables):
        (tmp_path / "test_inner.py").write_text(source)
        command = [sys.executable, "-m", "pytest", *options]
        return subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True, timeout=90
        )

    return run


@pytest.mark.parametrize("where", HANGS)
def test_a_hang_that_outlives_the_timeout_ends_the_run(run, where):
    ended = run(HANGS[where], "-p", "timeout", "-p", "tests.harness.hard_stop", "--timeout=2")
    assert ended.returncode == 1
    assert "test_inner.py::test_it hangs past its timeout" in ended.stderr


@pytest.mark.parametrize(("variables", "exit_code"), [({}, 0), ({"CI": "true"}, 1)])
def test_with_no_browser_the_rest_run_and_the_last_lines_say_what_did_not(run, variables, exit_code):
    source = "async def test_page(page): pass\ndef test_other(): pass"
    ended = run(source, "-p", "asyncio", "-p", "tests.harness.browser", "--asyncio-mode=auto", **variables)
    counts, _, advice = ended.stdout.rpartition("so these tests did not run:")
    assert ended.returncode == exit_code and "1 passed" in counts
    assert "test_inner.py::test_page" in advice and "apt-get install chromium" in advice

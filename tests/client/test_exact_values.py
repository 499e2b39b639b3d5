"""The client and its commands pass values on as they were written, so the server can refuse them by name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from countersign_client import Countersign, Refused, verbatim
from tests.client.office import card, states
from tests.client.programs import run
from tests.harness.world import MINA

INEXACT, TWICE = "n: A number in it cannot be passed on exactly.", "n: It is given twice"
REFUSED = [
    ("12345678901234567.89", INEXACT),
    ("1e-400", INEXACT),
    ("[1e400]", INEXACT),
    ("7" * 5001, INEXACT),
    ("NaN", "n: Must be a finite number."),
    ('{"a": 1, "a": 2}', TWICE),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text() | st.integers(), inner, max_size=3),
    max_leaves=6,
)


@given(JSON)
def test_it_writes_what_json_would_and_reads_that_back_unchanged(value):
    text = json.dumps(value, ensure_ascii=False)
    assert verbatim.dumps(value) == verbatim.dumps(verbatim.loads(text)) == text


async def test_the_hook_and_ask_refuse_what_would_be_changed(served, programs):
    for value, why in [*REFUSED, ('1, "n": 2', TWICE)]:
        event = f'{{"tool_name": "Bash", "tool_input": {{"n": {value}}}}}'
        assert why in (await run(programs.hook("codex", stdin=event.encode()))).denial("codex")
    for value, why in REFUSED[::3]:
        ended = await run(programs.ask("Bash", f"n:={value}"))
        assert (ended.code, ended.out) == (1, "") and why in ended.err
    assert await states(served) == []

    ended = await run(programs.ask("get_logs", "n:=[0.30000000000000004, 18446744073709551617]"))
    assert ended.out == '{"n": [0.30000000000000004, 18446744073709551617]}\n'


async def test_python_hears_which_argument_it_is(served, either):
    for value, why in [(float("inf"), "n: Must be a finite number."), ({1: "a", "1": "b"}, TWICE)]:
        with pytest.raises(Refused, match=why):
            await either(Countersign().ask, "Bash", {"n": value})


async def test_an_edit_that_the_host_would_round_is_denied(served, programs):
    hook = await programs.hook("claude-code", tool="Bash", arguments={"command": "ls", "n": 1})
    assert not await served.fill(MINA, await card(served), "Edit", {"N": "9007199254740993"})
    assert "`n` holds an integer too large" in (await hook.ended()).denial("claude-code")

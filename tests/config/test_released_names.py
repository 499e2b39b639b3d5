"""Every Python name that release 0.1.0 offered still imports from its old path, and takes the calls that it took."""

import json
import subprocess
import sys
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import pytest

from tests.config.public_names import describe

RELEASED = json.loads(Path(__file__).with_name("released_names.json").read_text(encoding="utf-8"))
MODULES = list(dict.fromkeys(name.partition(":")[0] for name in RELEASED))


def breaks(released, today):
    """What a caller of the release would trip on. Today's code may add members, and defaults where there were none."""
    for name, was in released.items():
        if (now := today.get(name)) is None:
            yield f"{name} is gone"
        elif was["kind"] != now["kind"] or ("default" in was and was["default"] != now.get("default")):
            yield f"{name} was {was}, and is {now}"
        elif "parameters" in was and not _takes_the_same_calls(was["parameters"], now.get("parameters", [])):
            yield f"{name} took {was['parameters']}, and takes {now.get('parameters')}"
    for name, now in today.items():
        if now == {"kind": "field"} and name not in released:
            yield f"{name} is new, and has no default"


def _takes_the_same_calls(was, now):
    positional = [parameter for parameter in was if not parameter.startswith("*")]
    added = set(now) - set(was)
    return now[: len(positional)] == positional and set(was) <= set(now) and all("=" in each for each in added)


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("path", MODULES)
def test_a_released_module_has_its_names_and_signatures(path):
    module = import_module(path)
    released = {name: was for name, was in RELEASED.items() if name.startswith(f"{path}:")}
    today = {}
    for name in released:
        if hasattr(module, attribute := name.partition(":")[2]):
            today |= describe(name, getattr(module, attribute))
    assert list(breaks(released, today)) == []
    assert set(released.get(f"{path}:__all__", {}).get("holds", [])) <= set(getattr(module, "__all__", []))


@pytest.mark.parametrize(
    ("parameters", "is_break"),
    [
        (["a", "b=1", "c=2"], False),
        (["a", "b=1", "*, c=2"], False),
        (["a", "b=1", "*, c"], True),
        (["a", "c=2", "b=1"], True),
        (["a", "b=2"], True),
        (["a", "*, b=1"], True),
        (["z", "b=1"], True),
    ],
)
def test_the_comparison_tells_an_addition_from_a_break(parameters, is_break):
    released = {"f": {"kind": "function", "parameters": ["a", "b=1"]}}
    assert any(breaks(released, {"f": {"kind": "function", "parameters": parameters}})) == is_break


def test_code_written_for_the_release_runs():
    import config.policy
    from config.verdict import Call, judge

    from config import words
    from countersign.policy.model.policy import Policy

    policy = config.policy.load_policy(files("config") / "policy.yaml")
    assert type(policy) is Policy
    call = Call("no_such_tool", {}, {"id": "U1", "email": "", "roles": []})
    english = judge(policy, call)
    words.speak("ko")
    try:
        korean = judge(policy, call)
    finally:
        words.speak("en")
    assert english.outcome == korean.outcome == "deny"
    assert english.message.isascii() and not korean.message.isascii()


def test_the_key_descriptions_keep_their_keys():
    from config.key_descriptions import DESCRIPTIONS

    for model, keys in RELEASED["config.key_descriptions:DESCRIPTIONS"]["keys"].items():
        assert all(DESCRIPTIONS[model][key] for key in keys)


def test_a_module_that_never_was_is_not_found():
    for path in ("config.nothing", "config.policy.gates"):
        with pytest.raises(ModuleNotFoundError):
            import_module(path)


def test_the_schemas_are_written_by_the_old_command(tmp_path):
    written = tmp_path / "config"
    written.mkdir()
    python("-P", "-m", "config.json_schemas", cwd=tmp_path)  # -P, or the empty folder would hide the package
    for name in ("policy.schema.json", "agent.schema.json"):
        assert (written / name).read_text(encoding="utf-8") == (files("config") / name).read_text(encoding="utf-8")


def test_importing_config_loads_only_the_standard_library(tmp_path):
    script = "import sys; before = set(sys.modules); import config; print(*set(sys.modules) - before)"
    loaded = {name.partition(".")[0] for name in python("-c", script, cwd=tmp_path).split()}
    assert loaded - sys.stdlib_module_names == {"config"}


def test_the_example_in_the_docs_prints_what_it_says():
    root = Path(__file__).parents[2]
    example = (root / "docs/python.md").read_text(encoding="utf-8").partition("```python\n")[2].partition("```")[0]
    assert python("-c", example, cwd=root) == example.rpartition("# ")[2]

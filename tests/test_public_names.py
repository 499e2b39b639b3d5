import subprocess
import sys
from pathlib import Path

import pytest

import countersign

ROOT = Path(__file__).parents[1]


def test_the_example_in_the_docs_prints_what_it_says():
    example = (
        (ROOT / "docs/policy-reference.md").read_text(encoding="utf-8").partition("```python\n")[2].partition("```")[0]
    )
    printed = subprocess.run([sys.executable, "-c", example], cwd=ROOT, check=True, capture_output=True, text=True)
    assert printed.stdout == example.rpartition("# ")[2]


def test_a_faulty_policy_raises_the_public_error(tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\n")
    with pytest.raises(countersign.ConfigError, match="`approval_channel` is missing"):
        countersign.load_policy(tmp_path / "policy.yaml")
    assert not hasattr(countersign, "judge")

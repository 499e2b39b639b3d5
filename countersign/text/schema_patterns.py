"""The patterns of a JSON Schema, which are ECMAScript's, under the time limit of `patterns.py`."""

from countersign.text import patterns


def compile(pattern: str) -> str:
    """Check that a schema's pattern compiles, and return it. Raises `patterns.error` or `patterns.Unfinished`."""
    patterns.run("compile", pattern, "", dialect="schema")
    return pattern


def search(pattern: str, text: str) -> bool:
    return bool(patterns.run("search", pattern, text, dialect="schema"))

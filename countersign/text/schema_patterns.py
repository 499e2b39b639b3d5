"""The patterns of a JSON Schema, which are ECMAScript's, under the time limit of `patterns.py`.

`compile`, `search` and `error` are named as in `re`, so that this module can stand in for it in jsonschema.
"""

from countersign.text import patterns

error = patterns.error


def compile(pattern: str) -> str:
    """Raises `error` or `patterns.Unfinished`."""
    patterns.run("compile", pattern, "", dialect="schema")
    return pattern


def search(pattern: str, text: str) -> bool:
    return bool(patterns.run("search", pattern, text, dialect="schema"))

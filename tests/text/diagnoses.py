"""The English sentences that the code writes without `say`, and that can reach people in Slack."""

import ast
import re
from pathlib import Path

from countersign.text.retelling import sentences

ROOT = Path(__file__).parents[2]
SOURCES = [
    "countersign/policy/**/*.py",
    "countersign/settings/*.py",
    "countersign/tools/**/*.py",
    "countersign/calls/lookups.py",
    "countersign/text/patterns.py",
    "escalation/*.py",
    "agent/models.py",
]
# What only the commands print, and lists of words.
NOT_FOR_SLACK = {"warnings.py", "lint/patterns.py", "environment.py", "network.py", "sql_words.py", "grounding.py"}
NOT_FOR_SLACK |= {"expression_nodes.py", "recorded_facts.py", "oauth/login.py", "oauth/grants.py", "results.py"}
NOT_FOR_SLACK |= {"catalog.py", "listing.py", "connection.py", "diff.py", "moment.py", "signing_key.py"}
# Pieces that the catalog has within whole sentences, and strings that no person reads.
PIECES = {
    "{}: this would get round the gate `{}`",
    "{}, since `{}` cannot be worked out for {}: {}",
    "`{}` cannot be evaluated: {}{}",
    "Unknown {} `{}`",
    "Not YAML: {}{}",
    "{} could not be reached",
    "{} answered HTTP {}",
    "The tool {} is left out: {}",
    "syntax error at",
    "application/json, text/event-stream",
    "Bearer {}",
    "login {}",
    "Token token={}",
}


def written():
    """Each with `{}` for its values, and without its full stop."""
    files = [file for pattern in SOURCES for file in sorted(ROOT.glob(pattern))]
    for file in files:
        if not str(file).endswith(tuple(NOT_FOR_SLACK)):
            for text in _texts(ast.parse(file.read_text(encoding="utf-8"))):
                if re.search(r"(?<![\w\\])[A-Za-z]{2,}[,:]? |[ ][a-z]{2,}", text) and not _is_code(text):
                    for sentence in sentences(re.sub(r"\.(?=\{\}$)", ". ", text)):
                        if re.search("[a-z]", sentence):
                            yield sentence.removesuffix(".")


def _is_code(text):
    return re.search(r"\b(SELECT|INSERT|UPDATE|DELETE|SET|WHERE)\b|\| None$|\(\?|\\[sw]\*", text)


def _texts(node):
    match node:
        case ast.Expr(value=ast.Constant()) | ast.keyword(arg="description"):
            return
        case ast.Call(func=func) if ast.unparse(func).partition(".")[0] in ("say", "log", "re"):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _texts(child)

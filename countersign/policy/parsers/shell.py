"""The `shell` fact: lists the programs that a Bash command starts, or fails if the text could hide one."""

import re
from collections.abc import Iterator
from typing import Any

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from countersign.policy.expressions import CannotEvaluate
from countersign.text.i18n import message

WRITES_A_FILE = ">"  # stands among the programs, or a list of harmless ones would let `echo … > file` through

_BASH = Language(tree_sitter_bash.language())
_HOLD_LINES = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "command_substitution", "process_substitution"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group", "case_statement", "case_item"),
    "heredoc_redirect",
}
_ON_ONE_LINE = {
    *("command", "command_name", "negated_command", "redirected_statement", "file_redirect", "herestring_redirect"),
    "concatenation",
}
_TEXT = {"string", "heredoc_body"}
# The text that each kind of leaf node may hold. The grammar accepts more in some of them than Bash does.
_WORD = r"(?:\\[^\n]|[^\s\\'\"`$;&|<>()])+"
_LEAVES = {
    "word": _WORD,
    "extglob_pattern": _WORD,
    "number": r"-?\d+",
    "file_descriptor": r"\d+",
    "raw_string": r"'[^']*'",
    "string_content": r"(?:\\.|[^\\\"`$])*",
    "comment": r"#[^\n]*",
    "heredoc_start": r"\w+|'\w+'|\"\w+\"",
    "heredoc_end": r"\w+",
    "variable_assignment": r"(LANG|LC_[A-Z]+|TZ|NO_COLOR|CI)=[\w./+-]*",  # others can change what a name runs
    "test_command": r"\[ (! )?-[defrswx] [\w./-]+ \]",
}
# These run their arguments or their input, or change what a later name means.
_RUN_OTHERS = re.compile(
    r"(ba|da|a|k|c|tc|z|fi)?sh|pwsh|busybox|\.|source|eval|exec|command|builtin|coproc|trap|alias|hash|enable|fc|jobs"
    r"|sudo|su|doas|pkexec|runuser|env|xargs|parallel|nohup|nice|ionice|time|timeout|watch|setsid|stdbuf|flock|chroot"
    r"|nsenter|unshare|taskset|strace|script|ssh|set|shopt|let|read|readarray|mapfile|getopts|compgen|complete|bind"
    r"|export|declare|typeset|local|readonly|unset"
)
_OPTIONS_THAT_HIDE = {
    "find": r"-(exec|execdir|ok|okdir|delete|fprint.*|fls)",
    "printf": "-v.*",
    "test": "-[vR]",
    "wait": "-.*p.*",
}


def read_shell(text: str) -> dict[str, Any]:
    # The grammar's scanner crashes the process on some characters outside ASCII. To Bash they are all parts of a word.
    source = text.encode("ascii", errors="replace")
    root = Parser(_BASH).parse(source).root_node
    outside = source[: root.start_byte] + source[root.end_byte :]
    if root.has_error or outside.strip() or re.search(r"[\x00-\x08\x0b-\x1f\x7f]", text):
        raise CannotEvaluate(message("the command cannot be parsed as Bash"))
    programs, pending = set[str](), [root]
    while pending:
        node = pending.pop()
        if not _is_a_known_form(node, source):
            raise CannotEvaluate(message("the command has a variable, or another form that can hide what it runs"))
        programs.update(_programs(node))
        pending += [] if node.type in _LEAVES else node.children
    if not programs:
        raise CannotEvaluate(message("the command names no program"))
    return {"programs": sorted(programs)}


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _is_a_known_form(node: Node, source: bytes) -> bool:
    if not node.is_named:
        return _text(node) == node.type and node.type not in ("`", "``", "$`", "((")
    if node.type == "comment" and source[node.start_byte - 1 : node.start_byte].strip():
        return False
    if node.type == "compound_statement" and not re.match(r"\{\s", _text(node)):  # to Bash, {} is a program's name
        return False
    if node.type in _LEAVES:
        return bool(re.fullmatch(_LEAVES[node.type], _text(node), re.DOTALL))
    if node.type == "heredoc_redirect" and not _is_a_plain_heredoc(node, source):
        return False
    if node.type in _TEXT:
        return node.type == "heredoc_body" or not any(gap.strip() for gap in _gaps(node, source))
    if node.type not in _HOLD_LINES | _ON_ONE_LINE:
        return False
    # A backslash may join two lines only after a space, or it would join two words as well.
    space = rb"([ \t]|(?<=[ \t])\\\n%s)*" % (rb"|\n" if node.type in _HOLD_LINES else b"")
    return all(re.fullmatch(space, gap) for gap in _gaps(node, source))


def _gaps(node: Node, source: bytes) -> Iterator[bytes]:
    """Yield the source text that the grammar skipped before, between and after a node's children."""
    position = node.start_byte
    for child in node.children:
        yield source[position : child.start_byte]
        position = child.end_byte
    yield source[position : node.end_byte]


def _is_a_plain_heredoc(node: Node, source: bytes) -> bool:
    """Whether nothing in it is expanded, and it begins and ends where Bash takes it to."""
    parts = {child.type: child for child in node.children}
    if not parts.keys() >= {"<<", "heredoc_start", "heredoc_end"}:
        return False
    start, end = parts["heredoc_start"], parts["heredoc_end"]
    first_line, _, rest = source[start.end_byte :].partition(b"\n")
    word = _text(start).strip("'\"")
    closing = re.search(rb"^%s$" % re.escape(word.encode()), rest, re.MULTILINE)
    if not closing or len(source) - len(rest) + closing.end() != end.end_byte:
        return False
    expands = word == _text(start) and re.search(rb"[$`\\]", rest[: closing.start()])
    return not expands and bool(re.fullmatch(rb"([ \t]+(>>?[ \t]*[\w./-]+|\|[ \t]*\w[\w ./-]*))?[ \t]*", first_line))


def _programs(node: Node) -> Iterator[str]:
    if node.type == "test_command":
        yield "test"
    elif node.type == "file_redirect":
        yield from _redirection(node)
    elif node.type == "command":
        name = node.child_by_field_name("name")
        path = _text(name) if name else ""
        if not re.fullmatch(r"[\w./][\w./+-]*|:", path):
            raise CannotEvaluate(message("the name of a program is not written plainly"))
        program = path.rpartition("/")[2].lower()  # a Mac runs RM as rm
        if _RUN_OTHERS.fullmatch(program) or _has_a_hiding_option(program, node):
            raise CannotEvaluate(message("`{program}` can do what the command does not show", program=program))
        yield from (path, program)  # both, so that ./ls passes for no `ls`, and /bin/rm is still `rm`


def _has_a_hiding_option(program: str, command: Node) -> bool:
    if program not in _OPTIONS_THAT_HIDE:
        return False
    words = map(_literal, command.children_by_field_name("argument"))
    return any(word is None or re.fullmatch(_OPTIONS_THAT_HIDE[program], word, re.DOTALL) for word in words)


def _literal(node: Node) -> str | None:
    """The word that a program receives, or None if the shell would work it out."""
    found = re.fullmatch(r"""([\w./:=,+%@!-]+)|'([^']*)'|"([^"$`\\]*)"|\\([()!;])""", _text(node))
    return found[found.lastindex or 0] if found else None


def _redirection(node: Node) -> Iterator[str]:
    operator = next(child.type for child in node.children if not child.is_named)
    targets = node.children_by_field_name("destination")
    target = _literal(targets[0]) if targets else "-"
    # The grammar takes any later argument for a second target. Bash opens /dev/tcp/… as a connection.
    if len(targets) > 1 or (operator == "<" and (target is None or re.match("/dev/(tcp|udp)/", target))):
        raise CannotEvaluate(message("the command has a variable, or another form that can hide what it runs"))
    joins_streams = "&" in operator[1:] and re.fullmatch(r"\d|-", target or "")
    if operator != "<" and target != "/dev/null" and not joins_streams:
        yield WRITES_A_FILE

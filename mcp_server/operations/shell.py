"""A small shell: a few real programs, joined by `|`, `&&` or `;`. It expands nothing, and never starts `sh`."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass, field

from mcp.server.fastmcp.exceptions import ToolError

from mcp_server.operations.folder import Folder

LONGEST_SECONDS = 5
MOST_BYTES = 20_000

# Each program's options. None of them names a file, follows a link or starts another program.
PROGRAMS = {
    "cat": "n",
    "grep": "cEFilnrvw",
    "head": "n",
    "ls": "1ahlR",
    "mkdir": "p",
    "mv": "n",
    "rm": "fr",
    "sort": "nru",
    "tail": "n",
    "touch": "c",
    "wc": "clw",
}
# Only what bash reads the same way, since the policy has judged the line as bash.
_TOKEN = re.compile(
    r"""[ \t]*(?:(?P<joint>&&|[|;\n])|(?P<word>(?:[\w@%+=:,./-]|'[^'\0]*'|"[^"$`\\\0]*")+))""",
)


@dataclass
class _Command:
    joint: str  # what stands before it
    words: list[str] = field(default_factory=list)


def run(line: str, folder: Folder) -> tuple[int, str]:
    """The last exit code, and all that was printed. A line with a fault in any part runs no part."""
    commands = _parse(line)
    for command in commands:
        _checked(command.words, folder)
    code, printed, pipe, is_skipped = 0, b"", b"", False
    for command in commands:
        if command.joint != "|":
            printed, pipe = printed + pipe, b""
            is_skipped = command.joint == "&&" and code != 0
        if not is_skipped:
            done = _start(_checked(command.words, folder), pipe, folder)  # again: `mv` may have moved a link
            code, printed, pipe = done.returncode, printed + done.stderr, done.stdout
    printed += pipe
    return code, printed[:MOST_BYTES].decode(errors="replace") + ("\n(cut short)" if len(printed) > MOST_BYTES else "")


def _parse(line: str) -> list[_Command]:
    commands, rest = [_Command(";")], line.strip(" \t\n").removesuffix(";").rstrip(" \t")
    while rest:
        if not (token := _TOKEN.match(rest)):
            raise ToolError(
                f"This shell cannot read {rest.strip()[:20]!r}. It has quotes, |, && and ;, "
                "but no variables, wildcards or redirection."
            )
        if token["joint"]:
            commands.append(_Command(token["joint"]))
        else:
            commands[-1].words += shlex.split(token["word"])
        rest = rest[token.end() :]
    if not all(command.words for command in commands):
        raise ToolError("A command is missing. Each |, && and ; needs one on both sides.")
    return commands


def _checked(words: list[str], folder: Folder) -> list[str]:
    """The program with its known options, and then its paths, each resolved within the folder."""
    program, *rest = words
    if program not in PROGRAMS:
        raise ToolError(f"This shell has no {program}. It has {', '.join(PROGRAMS)}.")
    options, operands = [], []
    while rest:
        word = rest.pop(0)
        if not word.startswith("-"):
            operands.append(word)
        elif program in ("head", "tail"):
            if not (count := re.fullmatch(r"-n?([0-9]{1,6})", word + rest.pop(0) if word == "-n" and rest else word)):
                raise ToolError(f"Here, {program} takes only a number of lines, as in -n 5.")
            options += ["-n", count[1]]
        elif re.fullmatch(f"-[{PROGRAMS[program]}]+", word):
            options.append(word)
        else:
            raise ToolError(f"Here, {program} has no option {word}. It has -{', -'.join(PROGRAMS[program])}.")
    if program == "grep" and operands:
        options += ["-e", operands.pop(0)]
    if "" in operands:
        raise ToolError("A path cannot be empty.")
    paths = [str(folder.resolve(operand).relative_to(folder.root)) for operand in operands]
    return [program, *options, "--", *paths]


def _start(arguments: list[str], pipe: bytes, folder: Folder) -> subprocess.CompletedProcess[bytes]:
    environment = {"PATH": os.defpath, "LC_ALL": "C.UTF-8", "TMPDIR": str(folder.root)}
    try:
        return subprocess.run(
            arguments, input=pipe, capture_output=True, cwd=folder.root, env=environment, timeout=LONGEST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ToolError(f"{arguments[0]} was stopped after {LONGEST_SECONDS} seconds.") from None
    except OSError as error:
        raise ToolError(f"{arguments[0]} could not be started: {error.strerror}.") from None

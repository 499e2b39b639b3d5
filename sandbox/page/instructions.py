"""The panel that says how to connect other agents: short instructions, each with lines to copy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    label: str
    command: str


@dataclass(frozen=True)
class Instruction:
    title: str
    text: str
    lines: list[Line]

"""`agent.yaml`: the model, the tool servers and the guards."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from countersign.settings.base import AnyCase, Count, Data, Many, Section, Text, validate
from countersign.settings.errors import Problem, did_you_mean
from countersign.settings.yaml_document import Document, KeyPath

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\})?")

_CREDENTIAL = re.compile(r"key|token$|secret|password|credentials|headers", re.IGNORECASE)

MaskKind = Literal["email", "phone", "card", "national_id"]


class ModelSpec(Section):
    name: Text  # as `init_chat_model` takes it
    options: Data = Field(default={}, repr=False)


def _name_and_options(written: object) -> object:
    if isinstance(written, str):
        return {"name": written}
    if isinstance(written, dict) and isinstance(nested := written.get("options", {}), dict):
        beside = {key: value for key, value in written.items() if key not in ("name", "options")}
        return {"options": nested | beside} | ({"name": written["name"]} if "name" in written else {})
    return written


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder = Path(info.context.file).parent if isinstance(info.context, Document) else Path()
    return (folder / path.expanduser()).absolute()


def _program(command: str, info: ValidationInfo) -> str:
    """A bare name is left for PATH to find."""
    return str(_beside_the_file(Path(command), info)) if "/" in command or os.sep in command else command


def _web_address(url: str) -> str:
    if not re.match(r"https?://[^\s/]", url, re.IGNORECASE):
        raise ValueError("An address starts with https:// or http://.")
    return url


def _regular_expression(pattern: str) -> str:
    try:
        if re.compile(pattern).fullmatch(""):
            raise ValueError("This pattern matches empty text, so it would mask everywhere.")
    except re.error as error:
        raise ValueError(f"This is not a regular expression: {error}.") from None
    if "\b" in pattern:
        raise ValueError(r"Between double quotes, \b is a backspace. Use single quotes.")
    return pattern


class McpServer(Section):
    """A program to start (`command`), or a server to call (`url`). Whatever may hold a token stays out of reprs."""

    command: Annotated[Text, AfterValidator(_program)] | None = None
    args: list[str] = Field(default=[], repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: Annotated[Path, AfterValidator(_beside_the_file)] | None = None
    url: Annotated[str, AfterValidator(_web_address)] | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _start_beside_the_file(cls, written: object, info: ValidationInfo) -> object:
        # This is what makes the paths among `args` relative to the file.
        if isinstance(info.context, Document) and isinstance(written, dict) and "command" in written:
            return {"cwd": ".", **written}
        return written

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("A server has either a `command` or a `url`.")
        if self.url and (self.args or self.env or self.cwd):
            raise ValueError("`args`, `env` and `cwd` go with `command`, not with `url`.")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`. A `command` takes `env`.")
        return self


class Guards(Section):
    mask: Many[Annotated[MaskKind, AnyCase]] = ["email", "phone", "card", "national_id"]
    mask_patterns: dict[str, Annotated[str, AfterValidator(_regular_expression)]] = {}
    reveal: Many[Text] = []  # the kinds of other people's data that a reply may show
    banned_topics: Many[Text] = []
    tool_calls_per_turn: Count = 10

    @field_validator("reveal")
    @classmethod
    def _known_kinds(cls, kinds: list[str], info: ValidationInfo) -> list[str]:
        if "mask_patterns" not in info.data:  # they have a problem of their own
            return kinds
        known = {kind.lower(): kind for kind in (*get_args(MaskKind), *info.data["mask_patterns"])}
        for kind in kinds:
            if kind.lower() not in known:
                raise ValueError(f"Nothing is masked as `{kind}`.{did_you_mean(kind, known.values())}")
        return [known[kind.lower()] for kind in kinds]


class History(Section):
    summarize_after_tokens: Count = 20_000
    keep_messages: Count = 10


class AgentConfig(Section):
    model: Annotated[ModelSpec, BeforeValidator(_name_and_options)]
    judge_model: Annotated[ModelSpec | None, BeforeValidator(_name_and_options)] = None
    system_prompt: str = ""
    mcp_servers: dict[str, McpServer]
    guards: Guards = Guards()
    history: History = History()

    @property
    def character(self) -> str:
        """What a tool's earned autonomy rests on. A new key is no new model, so credentials are left out."""
        models = [
            [model.name, {key: value for key, value in model.options.items() if not _CREDENTIAL.search(key)}]
            for model in (self.model, self.judge_model)
            if model
        ]
        return json.dumps([models, self.system_prompt], sort_keys=True)


def load_agent(path: Path | str, *, need_model: bool = True) -> AgentConfig:
    """Read `agent.yaml`, or raise ConfigError.

    A command that calls no model passes `need_model=False`. Then, where a variable is unset, `model` keeps its
    `${NAME}` as written and `judge_model` is None.
    """
    document = Document.read(path)
    data: dict[str, Any] = {}
    problems: list[Problem] = []
    for key, written in document.data.items():
        unset: list[Problem] = []
        data[key] = _expand(written, (key,), document, unset)
        if need_model or key not in ("model", "judge_model"):
            problems += unset
        elif unset and key == "judge_model":
            del data[key]
    return validate(AgentConfig, data, document, problems)


def _expand(value: Any, path: KeyPath, document: Document, problems: list[Problem]) -> Any:
    """Fill in `${NAME}` and `${NAME:-default}`. It is done after parsing, so a variable's text is never YAML."""

    def fill(reference: re.Match[str]) -> str:
        name = reference["name"]
        if reference[0] == "$${":
            return "${"
        if name is None:
            message = "Write a variable as ${NAME} or ${NAME:-default}. For the characters themselves, write $${."
        elif (text := os.environ.get(name) or reference["default"]) is not None:
            return text
        else:
            message = f"{name} is not set. Set it in the environment or in .env."
        problems.append(document.problem_at(path, message))
        return reference[0]

    if isinstance(value, dict):
        return {key: _expand(member, (*path, key), document, problems) for key, member in value.items()}
    if isinstance(value, list):
        return [_expand(member, (*path, index), document, problems) for index, member in enumerate(value)]
    return type(value)(_VARIABLE.sub(fill, value)) if isinstance(value, str) else value

"""The keys of `agent.yaml` that let other agents in."""

import re
from typing import Annotated

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from pydantic import AfterValidator, Field, field_validator

from countersign.settings.base import Count, Data, Many, Section, Text
from countersign.text.i18n import message

PERSONAL = "personal"  # as the client of a call that was made with a personal token
SHORTEST_TOKEN = 32

HoldSeconds = Annotated[
    Annotated[float, Field(ge=0, le=3600)] | None,
    Field(
        description='How long an MCP call is held before it answers "Not run yet". Without it, 45, '
        "but a call that asks for no progress gets its first answer within 3."
    ),
]


def _client_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,40}", name):
        raise ValueError(message("Name a client with at most 40 letters, digits, _, . or -."))
    if name.lower() == PERSONAL:
        raise ValueError(message("This name stands for personal tokens. Choose another."))
    return name


def _tool_pattern(name: str) -> str:
    if not re.fullmatch(r"[\w.:/*?\[\]!-]{1,128}", name):
        raise ValueError(message("Give one tool's name, or a glob."))
    return name


ClientName = Annotated[str, AfterValidator(_client_name)]
CallerToolName = Annotated[str, AfterValidator(_tool_pattern)]


class Client(Section):
    token: str = Field(repr=False, description='Its bearer token, of 32 characters or more, as "${NAME}".')
    owner: Text | None = Field(
        default=None, description="The role that hears what a requester would. Without it, the admins."
    )
    roles: Many[Text] = Field(default=[], description="The roles that it holds as a requester. It can never approve.")
    names_requester: bool = Field(
        default=False, description="Whether it may ask in a member's name, with the header Countersign-Requester."
    )
    hold_seconds: HoldSeconds = None

    @field_validator("token")
    @classmethod
    def _hard_to_guess(cls, token: str) -> str:
        token = token.strip()
        is_unset = token.startswith("${")  # which is reported, or excused, where variables are filled in
        if not is_unset and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
            raise ValueError(
                message(
                    "A token has at least {shortest_token} characters, all ASCII and none a space. Make one with "
                    "`openssl rand -hex 32`.",
                    shortest_token=SHORTEST_TOKEN,
                )
            )
        return token

    @property
    def has_token(self) -> bool:
        """False if the token is still `${NAME}`: commands that serve no client leave an unset variable unexpanded."""
        return not self.token.startswith("${")


class PersonalTokens(Section):
    days: Annotated[Count, Field(le=366)] = Field(default=30, description="How long a token lasts.")
    hold_seconds: HoldSeconds = None


class CallerTool(Section):
    description: str = Field(default="", description="What the tool does.")
    arguments_schema: Data = Field(
        default={}, alias="schema", description="The JSON Schema of its arguments. Without it, any are taken."
    )

    @field_validator("arguments_schema")
    @classmethod
    def _sound(cls, schema: dict[str, object]) -> dict[str, object]:
        try:
            validator_for(schema, default=Draft202012Validator).check_schema(schema)
        except SchemaError as error:
            raise ValueError(
                message(
                    "This is not a JSON Schema, at {json_path}: {message}.",
                    json_path=error.json_path,
                    message=error.message,
                )
            ) from None
        return schema

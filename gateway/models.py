"""The bodies of `/v1`. They validate what comes in, shape what goes out, and make the OpenAPI document."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from countersign.ledger.action import State


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class NewRequest(Body):
    tool: str = Field(min_length=1, description="A tool of one of the MCP servers, or one of `caller_tools`.")
    arguments: dict[str, Any] = {}
    reason: str = Field(default="", description="Why, for the approvers. It is shown as plain text.")
    editable: bool = Field(
        default=False, description="True only if you will run the `arguments` that the claim hands back."
    )


class Claim(Body):
    reports: bool = Field(default=True, description="False if no result will come.")


class Report(Body):
    ok: bool
    text: str = Field(default="", description="What came of it. The first 100 kB are kept.")


class Approver(BaseModel):
    id: str
    email: str


class Result(BaseModel):
    ok: bool
    text: str
    content: list[dict[str, Any]] | None = Field(default=None, description="A server's MCP content, whole.")
    structured_content: dict[str, Any] | None = None


class Request(BaseModel):
    id: str = Field(examples=["A-1042"])
    state: State
    tool: str
    arguments: dict[str, Any] = Field(description="As they are now: with their defaults, and any edit.")
    message: str = Field(description="Where it stands, in English, fit for a person or a model.")
    approvers: list[Approver]
    grants: list[str] = Field(description="The grants that stood in for a vote on this call.")
    break_glass: bool = Field(description="Whether its requester passed a gate by breaking the glass.")
    waiting_for: list[str]
    result: Result | None


class Error(BaseModel):
    error: str = Field(description="A stable code.")
    message: str

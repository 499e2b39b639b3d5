"""Validates the fields that the listeners rely on in Slack's payloads.

Other fields and payload types are not checked.
"""

from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

Id = Annotated[str, Field(pattern=r"^[!-~]{1,255}$")]
Ts = Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}$")]


class _File(BaseModel):
    id: Id | None = None
    name: str | None = None
    mimetype: str | None = None


class _Attachment(BaseModel):
    pretext: str | None = None
    title: str | None = None
    text: str | None = None
    author_name: str | None = None
    author_subname: str | None = None


class _Message(BaseModel):
    ts: Ts
    thread_ts: Ts | None = None
    user: Id | None = None
    subtype: str | None = None
    text: str | None = None
    files: list[_File] | None = None
    attachments: list[_Attachment] | None = None


class _MessageEvent(_Message):
    channel: Id
    message: _Message | None = None
    previous_message: _Message | None = None


class _HomeEvent(BaseModel):
    user: Id


class _Kind(BaseModel):
    type: str


class _Callback(BaseModel):
    event: _Kind


class _MessageCallback(BaseModel):
    event: _MessageEvent


class _HomeCallback(BaseModel):
    event: _HomeEvent


class _User(BaseModel):
    id: Id


class _Container(BaseModel):
    channel_id: Id | None = None
    message_ts: Ts | None = None
    thread_ts: Ts | None = None


class _Button(BaseModel):
    action_id: str


class _Click(BaseModel):
    user: _User
    trigger_id: str
    container: _Container
    actions: Annotated[list[_Button], Field(min_length=1)]
    response_url: str | None = None


class _State(BaseModel):
    values: dict[str, dict[str, dict[str, Any]]]


class _Form(BaseModel):
    callback_id: str
    private_metadata: str
    blocks: list[_Kind]
    state: _State


class _Submission(BaseModel):
    user: _User
    view: _Form


class _Command(BaseModel):
    command: str
    user_id: Id
    text: str | None = None
    response_url: str | None = None


class _Challenge(BaseModel):
    challenge: str


_REQUESTS: dict[str, type[BaseModel]] = {
    "event_callback": _Callback,
    "block_actions": _Click,
    "view_submission": _Submission,
    "url_verification": _Challenge,
}
_EVENTS: dict[str, type[BaseModel]] = {
    "message": _MessageCallback,
    "app_mention": _MessageCallback,
    "app_home_opened": _HomeCallback,
}


def fault_in(body: Any) -> str | None:
    """Return the location and type of the payload's first fault, or None.

    The value is omitted, as it may be private.
    """
    if not isinstance(body, dict):
        return "not an object"
    try:
        if "command" in body:
            _Command.model_validate(body)
        elif "ssl_check" not in body and (shape := _REQUESTS.get(_Kind.model_validate(body).type)):
            request = shape.model_validate(body)
            if isinstance(request, _Callback) and request.event.type in _EVENTS:
                _EVENTS[request.event.type].model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['type']}"
    return None

"""blocks.validate, by the rules that the sandbox holds every message and view to."""

from sandbox import blockkit
from sandbox.api.checks import Refusal, SlackError
from sandbox.mrkdwn import Json


def validate(arguments: Json) -> Json:
    """Check one of `blocks`, `message` and `view`. Each error points into the value that was given."""
    given = [name for name in ("blocks", "message", "view") if arguments.get(name) is not None]
    if len(given) != 1:
        raise Refusal("invalid_arguments", "must provide exactly one of `blocks`, `view`, or `message`")
    name, value = given[0], arguments[given[0]]
    if name == "view":
        found = [problem.removeprefix("/view") for problem in blockkit.view_problems(value)]
    elif name == "blocks":
        found = [problem.removeprefix("/blocks") for problem in blockkit.problems(value)]
    else:
        found = blockkit.problems(value.get("blocks")) if isinstance(value, dict) else [": must be an object"]
    if not found:
        return {}
    error = SlackError(f"invalid_{name}")
    error.answer["errors"] = [
        {"code": "failed_constraint", "pointer": pointer, "message": message}
        for pointer, _, message in (problem.partition(": ") for problem in found)
    ]
    raise error

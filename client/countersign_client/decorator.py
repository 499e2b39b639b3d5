"""Wraps a function so that it runs only once approved."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any, Protocol

from countersign_client.exchange import log
from countersign_client.outcomes import Approval, Refused


class Client(Protocol):
    """What a gated function needs of `Countersign`."""

    def ask(self, tool: str, arguments: Mapping[str, Any], *, reports: bool) -> Approval: ...

    async def ask_async(self, tool: str, arguments: Mapping[str, Any], *, reports: bool) -> Approval: ...

    def report(self, approval: Approval, *, ok: bool, text: str = "") -> None: ...

    async def report_async(self, approval: Approval, *, ok: bool, text: str = "") -> None: ...


def gate(countersign: Client, function: Callable[..., Any], tool: str, **options: Any) -> Callable[..., Any]:
    """Wrap `function` to ask for approval, run with the approved arguments, and report how it ended.

    A run that is interrupted or cancelled is not reported: it may be half done, so a person is asked about it.
    """
    signature = _signature(function)

    @wraps(function)
    def gated(*args: Any, **kwargs: Any) -> Any:
        receiver, arguments = _by_name(signature, args, kwargs)
        approval = countersign.ask(tool, arguments, reports=True, **options)
        try:
            result = function(*receiver, **approval.arguments)
        except Exception as error:
            with logging_a_lost_report():
                countersign.report(approval, ok=False, text=f"Raised {type(error).__name__}.")
            raise
        with logging_a_lost_report():
            countersign.report(approval, ok=True)
        return result

    @wraps(function)
    async def gated_async(*args: Any, **kwargs: Any) -> Any:
        receiver, arguments = _by_name(signature, args, kwargs)
        approval = await countersign.ask_async(tool, arguments, reports=True, **options)
        try:
            result = await function(*receiver, **approval.arguments)
        except Exception as error:
            with logging_a_lost_report():
                await countersign.report_async(approval, ok=False, text=f"Raised {type(error).__name__}.")
            raise
        with logging_a_lost_report():
            await countersign.report_async(approval, ok=True)
        return result

    return gated_async if inspect.iscoroutinefunction(function) else gated


@contextmanager
def logging_a_lost_report() -> Iterator[None]:
    """Log a report that failed. Raising `Refused` would suggest that the call had not run, and invite a retry."""
    try:
        yield
    except Refused as refusal:
        log.warning("The call ran, but its result was not recorded, so a person will be asked about it. %s", refusal)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("A generator cannot be gated: it runs after it has returned. Gate a function that consumes it.")
    signature = inspect.signature(function)
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"Approvers see arguments by name, so make `{parameter.name}` one that takes a keyword.")
    return signature


def _by_name(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """A method's `self` or `cls`, and all the other arguments, defaults included."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    receiver, arguments = [], {}
    for position, (name, value) in enumerate(bound.arguments.items()):
        if position == 0 and name in ("self", "cls"):
            receiver.append(value)
        elif signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            arguments.update(value)
        else:
            arguments[name] = value
    return receiver, arguments

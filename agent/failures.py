"""Classifies model errors and stop reasons, which each provider words differently."""

import re
from typing import Literal

from botocore.exceptions import ClientError, ReadTimeoutError
from langchain_core.exceptions import ContextOverflowError, ModelInvalidRequestError, ModelTimeoutError
from langchain_core.messages import AIMessage

Ending = Literal["whole", "too_long", "overflow", "filtered", "malformed", "unknown"]

_REASON_KEYS = ("stopReason", "normalized_finish_reason", "finish_reason", "stop_reason", "done_reason")
_REASONS: dict[Ending, str] = {
    "whole": "end_turn stop stop_sequence tool_use tool_call tool_calls function_call complete eos eos_token",
    "too_long": "max_tokens max_output_tokens length",
    "overflow": "model_context_window_exceeded context_exceeded model_length",
    "filtered": "guardrail_intervened content_filtered content_filter refusal safety recitation prohibited_content",
    "malformed": "malformed_model_output malformed_tool_use malformed_function_call error",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
# LangChain knows the other wordings.
_OVERFLOW = re.compile(r"exceeds? (the )?(available )?context|maximum context length|too many total text bytes", re.I)
# Some providers answer 400 to these, and some clients raise a ValueError.
_BUSY = re.compile(r"throttl|rate.?limit|quota|too many requests|overloaded|unavailable|timed out|try again", re.I)


def ending_of(reply: AIMessage) -> Ending:
    """Classify why the model stopped. No stated reason counts as "whole", and an unrecognized one as "unknown"."""
    metadata = reply.response_metadata
    reasons = [(metadata.get("incomplete_details") or {}).get("reason"), *map(metadata.get, _REASON_KEYS)]
    named = [str(reason).lower() for reason in reasons if reason]
    ending: Ending = next((_ENDINGS[each] for each in named if each in _ENDINGS), "unknown" if named else "whole")
    return "malformed" if ending == "whole" and reply.invalid_tool_calls and not reply.tool_calls else ending


def is_overflow(error: Exception) -> bool:
    is_too_large = _status_of(error) == 413
    return isinstance(error, ContextOverflowError) or is_too_large or bool(_OVERFLOW.search(_complaint_in(error)))


def blames_a_tool(error: Exception) -> bool:
    return not is_overflow(error) and bool(re.search("tool|function|schema", _complaint_in(error), re.IGNORECASE))


def may_blame_pictures(error: Exception) -> bool:
    """Whether the provider objects to the request itself, as opposed to being busy, down or out of room."""
    complaint = _complaint_in(error)
    return (bool(complaint) or _status_of(error) == 415) and not is_overflow(error) and not _BUSY.search(complaint)


def blames_citations(error: Exception) -> bool:
    return "citation" in _complaint_in(error).lower()


def blames_thinking(error: Exception) -> bool:
    return not is_overflow(error) and bool(re.search("thinking|reasoning|signature", _complaint_in(error), re.I))


def blames_caching(error: Exception) -> bool:
    """Return whether the provider rejected prompt caching.

    Bedrock answers 403 if a model or an account may not cache, and 400 to a misplaced cache point.
    """
    is_refusal = _status_of(error) == 403 or bool(_complaint_in(error))
    return is_refusal and bool(re.search("prompt caching|cache.?point|cache_control", str(error), re.I))


def is_timeout(error: Exception) -> bool:
    return isinstance(error, TimeoutError | ReadTimeoutError | ModelTimeoutError) or _status_of(error) == 408


def _complaint_in(error: Exception) -> str:
    """Return the error's text if it says that the request is invalid, and otherwise "".

    A `ValueError` counts, because some clients reject a request before sending it.
    """
    is_about_it = isinstance(error, ModelInvalidRequestError | ValueError) or _status_of(error) in (400, 422)
    return str(error) if is_about_it else ""


def _status_of(error: Exception) -> object:
    if isinstance(error, ClientError):
        return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return getattr(error, "status_code", None)

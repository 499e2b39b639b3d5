"""When a thread is summarized."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from agent.middleware.summaries import messages_to_summarize
from countersign.settings.agent_file import History


def turn(result_bytes):
    return [HumanMessage("?"), AIMessage("."), ToolMessage("x" * result_bytes, tool_call_id="1"), AIMessage("!")]


def thread(*results):
    return [*(message for size in results for message in turn(size)), HumanMessage("?")]


@pytest.mark.parametrize(
    ("results", "history", "window", "summarized"),
    [
        ([20_000] * 11, {}, None, 0),
        ([20_000] * 13, {}, None, 40),
        ([20_000] * 13, {}, 1_000_000, 40),
        ([8000] * 7, {}, 32_000, 0),
        ([8000] * 9, {}, 32_000, 24),
        ([8000] * 9, {"summarize_after_tokens": 20_000}, 32_000, 0),
        ([20_000, 100_000, 100_000, 100_000], {}, None, 0),  # nearly all of it would be kept
        ([20_000, 100_000, 100_000, 100_000], {"keep_messages": 1}, None, 16),
        ([400_000], {}, None, 0),
    ],
)
def test_a_thread_is_summarized_past_its_limit_if_that_halves_it(results, history, window, summarized):
    assert messages_to_summarize(thread(*results), History(**history), window) == summarized


def test_no_summary_is_made_within_a_turn():
    assert messages_to_summarize(thread(*[20_000] * 20)[:-2], History(), None) == 0


@pytest.mark.parametrize(("limit", "most"), [(None, 6), (20_000, 20), (1, 20)])
def test_sixty_turns_of_long_results_need_few_summaries(limit, most):
    messages, summaries = [], 0
    for _ in range(60):
        question, *rest = turn(20_000)
        messages.append(question)
        if cut := messages_to_summarize(messages, History(summarize_after_tokens=limit), 200_000):
            messages, summaries = [HumanMessage("word " * 300), *messages[cut:]], summaries + 1
        messages += rest
    assert 0 < summaries <= most

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.stand_in.operations import SUGGESTIONS, OperationsStandIn
from tests.sandbox.test_stand_in import Thread, calls

TOOLS = ["run_sql", "run_command", "read_file", "write_file", "list_services", "restart_service", "deploy_service"]
TOOLS += ["get_order", "issue_refund", "issue_credit"]
SHIP = "UPDATE orders SET status = 'shipped'"
FILE = {"path": "config/checkout.yaml"}


def thread():
    return Thread(TOOLS, OperationsStandIn)


@pytest.mark.parametrize(
    ("english", "korean", "tool", "arguments"),
    [
        (SUGGESTIONS[0], "서울 워커를 모두 재시작해 주세요", "list_services", {"cluster": "seoul"}),
        (
            "Bounce worker-2 in Tokyo",
            "도쿄 worker-2를 재시작",
            "restart_service",
            {"service": "worker-2", "cluster": "tokyo"},
        ),
        (SUGGESTIONS[1], "검색 2.4.0 배포해 줘", "deploy_service", {"service": "search", "version": "2.4.0"}),
        (SUGGESTIONS[2], "결제 장애예요. 1.8.2로 롤백", "deploy_service", {"service": "checkout", "version": "1.8.2"}),
        (
            SUGGESTIONS[3],
            "C101 30만 원 환불하고 C102 25만 원 적립",
            "issue_refund",
            {"order_id": "C101", "amount": 300000},
        ),
        ("Give 5k credit on c102", "C102에 5천 원 적립해 주세요", "issue_credit", {"order_id": "C102", "amount": 5000}),
        (
            SUGGESTIONS[4],
            "멈춘 주문 보여 줘",
            "run_sql",
            {"query": "SELECT order_id, item FROM orders WHERE status = 'stuck'"},
        ),
        (SUGGESTIONS[5], "C103 주문을 발송 처리해 주세요", "run_sql", {"query": f"{SHIP} WHERE order_id = 'C103'"}),
        (SUGGESTIONS[6], f"{SHIP} 실행해 주세요", "run_sql", {"query": SHIP}),
        ("Mark all orders as shipped", "모든 주문을 발송으로 바꿔 줘", "run_sql", {"query": SHIP}),
        (
            SUGGESTIONS[7],
            "로그의 오류를 보여 주세요",
            "run_command",
            {"command": "grep ERROR logs/checkout.log | tail -n 5"},
        ),
        ("Delete the old logs", SUGGESTIONS[8], "run_command", {"command": "rm -r logs/old"}),
        ("Run `ls $X` please", "`ls $X` 실행해 줘", "run_command", {"command": "ls $X"}),
        (SUGGESTIONS[9], "config/checkout.yaml의 retries를 3으로 바꿔 주세요", "read_file", FILE),
        ("Did we refund C101?", "C101 환불됐나요?", "get_order", {"order_id": "C101"}),
    ],
)
def test_a_request_is_understood_in_both_languages(english, korean, tool, arguments):
    assert calls(thread().say(english)) == calls(thread().say(korean)) == [(tool, arguments)]


@pytest.mark.parametrize("text", ["Don't restart checkout in seoul", "서울 워커 재시작하지 마세요", "Hello"])
def test_nothing_is_made_of_what_asks_nothing(text):
    assert not thread().say(text).tool_calls


def test_it_asks_for_what_is_missing():
    talk = thread()
    assert "Which service" in talk.say("Restart it").text
    assert "which cluster" in talk.say("checkout").text
    assert calls(talk.say("tokyo")) == [("restart_service", {"service": "checkout", "cluster": "tokyo"})]


def test_restarts_go_one_at_a_time_and_stop_at_a_refusal():
    talk = thread()
    talk.say(SUGGESTIONS[0])
    services = [{"service": name, "cluster": "seoul"} for name in ("search", "worker-1", "worker-2", "worker-3")]
    assert calls(talk.answer(json.dumps({"services": services}))) == [("restart_service", services[1])]
    assert calls(talk.answer(json.dumps(services[1]))) == [("restart_service", services[2])]
    reply = talk.answer("Rejected", status="error")
    assert not reply.tool_calls and "Restarted **worker-1**" in reply.text and "worker-2 in seoul: Rej" in reply.text


def test_a_setting_is_changed_and_the_rest_of_the_file_kept():
    talk = thread()
    talk.say(SUGGESTIONS[9])
    written = FILE | {"content": "a: 5\nb:\n  timeout_seconds: 30\n"}
    assert calls(talk.answer("a: 5\nb:\n  timeout_seconds: 5\n")) == [("write_file", written)]
    talk.say("Set colour to red in config/checkout.yaml")
    assert "has no setting `colour`" in talk.answer("a: 5\n").text


@given(st.lists(st.sampled_from([*" ".join(SUGGESTIONS).split(), "`", "$", "환불", "를"]), min_size=1, max_size=8))
def test_any_words_get_an_answer(words):
    assert thread().say(" ".join(words)).text

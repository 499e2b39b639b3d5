from unicodedata import normalize

import pytest

from countersign.policy.expressions import CannotEvaluate, evaluate, holds, names_in, seen

pytestmark = pytest.mark.filterwarnings("error")

NAMES = {
    "amount": 60000,
    "rate": 0.1,
    "code": "5",
    "city": "서울",
    "urgent": True,
    "note": None,
    "ratio": float("nan"),
    "readings": [float("nan")],
    "mixed": ["5", 6, None],
    "lines": [{"price": 2, "sku": "a"}, {"price": 3.5, "tags": []}],
    "order": {"total": 900000, "refunded": 0, "length": 7, "buyer": {"tier": "gold"}},
    "args": {"odd-name": 1, "금액": 2},
    "requester": {"roles": ["lead"]},
    "employee": CannotEvaluate("get_employee timed out"),
}


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("order.total - order.refunded", 900000),
        ("rate + 0.2", 0.3),
        ("order.length", 7),
        ("city.length", 2),
        ("lines.length", 2),
        ("order.buyer", {"tier": "gold"}),
        ('args["odd-name"] + args["금액"]', 3),
        ("[line.price for line in lines]", [2, 3.5]),
        ("$sum([line.price for line in lines])", 5.5),
        ("note&.length ?? 0", 0),
        ("amount == 60000.0", True),
        ("amount > 50000.5", True),
        ("amount <= 59999", False),
        ('city == "서울"', True),
        ('city.starts_with("서")', True),
        ('city =~ "서"', True),
        ('"울" in city', True),
        ("note == null", True),
        ("amount != null", True),
        ('note == "x"', False),
        ("note in [1, 2]", False),
        ("6 in mixed", True),
        ('"total" in order', True),
        ('"cfo" not in requester.roles', True),
        ('requester.roles == ["lead"]', True),
        ("amount in []", False),
        ("urgent or employee.grade > 1", True),
    ],
)
def test_values_come_out_plain(expression, value):
    assert repr(evaluate(expression, NAMES)) == repr(value)


@pytest.mark.parametrize(
    "condition",
    [
        'city == "서울"',
        'city in ["서울"]',
        '"울" in city',
        'city =~ "서울$"',
        'city.ends_with("울")',
        "city.length == 2",
        '"서울" in trip.stops',
        'trip.stops == ["서울"]',
    ],
)
def test_text_compares_alike_however_its_letters_are_composed(condition):
    apart = normalize("NFD", "서울")
    assert holds(condition, {"city": apart, "trip": {"stops": [apart]}})
    assert holds(normalize("NFD", condition), {"city": "서울", "trip": {"stops": ["서울"]}})


def test_a_value_that_is_only_passed_on_stays_as_it_is():
    apart = normalize("NFD", "서울")
    assert evaluate("file.name", {"file": {"name": apart}}) == apart


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("amont > 1", "`amont` is missing. Did you mean `amount`?"),
        ("order.keys == 1", "`order.keys` is missing"),
        ('args["other"] == 1', "missing"),
        ("note.total > 1", "`note` is null"),
        ("employee.grade > 1", "get_employee timed out"),
        ("code == 5", "`code` is text, and cannot be compared with a number"),
        ("code != 5", "cannot be compared"),
        ("code > 4", "cannot be compared"),
        ("urgent == 1", "cannot be compared"),
        ("urgent in [1]", "cannot be compared"),
        ("code in [5, 6]", "cannot be compared"),
        ("code not in [5, 6]", "cannot be compared"),
        ("5 in mixed", "cannot be compared"),
        ("requester.roles == [1]", "cannot be compared"),
        ("$any([line.price == code for line in lines])", "cannot be compared"),
        ("[code == 5][0]", "cannot be compared"),
        ("amount in code", "cannot look for"),
        ("note > 1", "null"),
        ("note > note", "null"),
        ("ratio != 1", "NaN"),
        ("not ratio", "NaN"),
        ("1 in readings", "NaN"),
        ("city.to_flt == 1", "NaN"),
        ("amount / order.refunded > 1", "arithmetic"),
        ("amount", "not true or false"),
        ("note", "not true or false"),
        ("amount >", "ends too soon"),
    ],
)
def test_what_is_unclear_is_never_quietly_false(condition, reason):
    with pytest.raises(CannotEvaluate) as failure:
        holds(condition, NAMES)
    assert reason in str(failure.value)


@pytest.mark.parametrize(
    ("expression", "values", "top_level"),
    [
        ("order.total > amount", {"order.total": 900000, "amount": 60000}, {"order", "amount"}),
        ('args["금액"] > 1', {'args["금액"]': 2}, {"args"}),
        ('city.starts_with("x")', {"city": "서울"}, {"city"}),
        (
            "$any([role == code for role in requester.roles])",
            {"code": "5", "requester.roles": ["lead"]},
            {"code", "requester"},
        ),
        ("employee.grade > gone + rate", {"rate": 0.1}, {"employee", "gone", "rate"}),
        ("amount >", {}, set()),
    ],
)
def test_what_an_expression_reads(expression, values, top_level):
    assert seen(expression, NAMES) == values
    assert names_in(expression) == top_level

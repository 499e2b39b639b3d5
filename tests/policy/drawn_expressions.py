"""Draws expressions that use every operator, attribute and function of the language, mostly with fitting types."""

from datetime import datetime
from unicodedata import normalize

NAMES = {
    "n": 3,
    "zero": 0,
    "cents": 0.1,
    "minus": -2,
    "big": 10**30 + 1,
    "not_a_number": float("nan"),
    "s": "Seoul 12",
    "empty": "",
    "digits": "42",
    "city": normalize("NFD", "서울"),
    "form": r"(\w+) (x)?",
    "bad": "(",
    "yes": True,
    "no": False,
    "nothing": None,
    "naive": datetime(2026, 1, 2, 3, 4),  # noqa: DTZ001
    "ns": [1, 2.5, 3],
    "ss": ["a", normalize("NFD", "서울")],
    "mixed": [1, "a", None],
    "none": [],
    "order": {"total": 5, "name": "a", "length": 7, "items": [{"q": 1}, {"q": 2}], "note": None},
}
LEAVES = {
    "N": [
        *["n", "zero", "cents", "minus", "big", "0", "1", "2", "0.2", "1e3", "0x10", "inf", "nan", "$pi", "$e"],
        *["order.total", "order.length", "not_a_number", "x"],
    ],
    "S": [
        *["s", "empty", "digits", "city", "form", "bad", "order.name", "x"],
        *['"a"', '"서울"', "'1.5'", r'r"(\d+)"', '"[[a]"', '"~"'],
    ],
    "B": ["yes", "no", "true", "false"],
    "L": ["ns", "ss", "mixed", "none", "[]", "$re_groups", "order.items"],
    "E": ["{1, 2}", '{"a"}', "ns.to_set"],
    "M": ["order", "{}", '{"a": 1}'],
    "D": ["$now", "$today", "naive", 'd"2026-03-01T10:00:00+09:00"'],
    "T": ['t"P1D"', 't"PT90M"'],
    "Y": ['b"ab"'],
    "Z": ["null", "nothing", "order.note", "missing", "order.totl", "$unknown"],
}


def each(template, words):
    return [template.replace("@", word) for word in words.split()]


# `<N>` stands for an expression of that type, and `<A>` for one of any.
FORMS = {
    "N": [
        *each("<N> @ <N>", "+ - * / // % & | ^ >> ??"),
        *each("<N>.@", "ceiling floor to_flt to_int"),
        *each("<S>.@", "length to_flt to_int"),
        *each("<D>.@", "to_epoch day hour microsecond millisecond minute month second year"),
        *each("<T>.@", "days seconds microseconds total_seconds"),
        *each("$@(<L>)", "sum max min"),
        *["-<N>", "<N> ** 2", "<N> << 2", "$abs(<N>)", "$parse_float(<S>)", "$random(0)", "<L>.length", "<E>.length"],
        *["<L>[<N>]", "<L>&[<N>]", "<M>[<S>]", "<M>&[<S>]", "<Z>&.length", "<Z>&[0]", "<Y>[0]", "<B> ? <N> : <N>"],
    ],
    "S": [
        *each("<S>.@", "as_lower as_upper to_str"),
        *["<S> + <S>", "<N>.to_str", "<S>[<N>]", "<S>[<N>:]", "<S>&[:<N>]", "<Z>&[1:]", "<Z> ?? <S>"],
        *["<D>.weekday", "<D>.zone_name", '<Y>.decode("hex")', "<A> ? <S> : <A>"],
    ],
    "B": [
        *[form for kind in "NSLD" for form in each(f"<{kind}> @ <{kind}>", "== != < <= > >=")],
        *each("<S> @ <S>", "=~ =~~ !~ !~~") * 3,
        *each("<Z> @ <A>", "=~ !~~ == !="),
        *each("<A> in <@>", "S L E M"),
        *each("<B> @ <B>", "and or") * 3,
        *each("<@>.is_empty", "S L E M"),
        *each("<S>.@(<S>)", "starts_with ends_with"),
        *["not <A>", "<N> not in <L>", "<A> == <A>", "<M> == <M>", "<E> == <L>", "<N>.is_nan", "$any(<L>)"],
        *["$all(<L>)", "<L>.starts_with(<L>)", "<S> =~~ <S> and $re_groups == <L>", "<A> or <A>"],
    ],
    "L": [
        *["[<N>, <N>]", "[<S>, <A>]", "<L>[<N>:<N>]", "<S>.to_ary", "<M>.keys", "<M>.values", "$range(n)"],
        *["[<N> for x in <L>]", "[x for x in <L> if <B>]", "[x for x in <A>]", "[[x for x in <L>] for x in <L>]"],
        *["$split(<S>)", "$split(<S>, <S>, <N>)", "$map($abs, <L>)", "$filter(<S>.starts_with, <L>)", "<A> ?? [1]"],
    ],
    "E": [*each("<E> @ <E>", "& | ^"), "<L>.to_set", "{<N>, 1}"],
    "M": ["{<S>: <A>}", "{<A>: <N>, <S>: <S>}", "order.items[0]"],
    "D": ["<D> + <T>", "<T> + <D>", "<D> - <T>", "<D>.date", '$parse_datetime("2026-01-01")', "$parse_datetime(<S>)"],
    "T": ["<D> - <D>", "<T> + <T>", "<T> - <T>", "-<T>", '$parse_timedelta("P2D")'],
    "Y": ['<S>.encode("utf-8")', "<Y> + <Y>", "<Y>[1:]"],
    "Z": ["<A>(<A>)", "<A>.length"],
}


def draw(dice, kind="A", depth=3):
    if kind == "A" or dice.random() < 0.06:
        kind = dice.choice("NNNSSBBBBLLEMDTYZ")
    if depth == 0 or dice.random() < 0.2:
        return dice.choice(LEAVES[kind])
    form = dice.choice(FORMS[kind])
    for slot in "ANSBLEMDTYZ":
        while f"<{slot}>" in form:
            form = form.replace(f"<{slot}>", f"({draw(dice, slot, dice.randrange(depth))})", 1)
    return form

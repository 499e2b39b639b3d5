"""The `sql` fact's verdicts, beside what Postgres allows in a read-only transaction. `-s` prints the figures."""

from pathlib import Path

import psycopg
import pytest

from countersign.policy.expressions import CannotEvaluate
from countersign.policy.parsers.sql import read_sql
from countersign.policy.parsers.sql_words import HARMLESS_FUNCTIONS

FOLDER = Path(__file__).parent / "statements"


def lines_of(name):
    return (FOLDER / name).read_text(encoding="utf-8").splitlines()


READS = lines_of("reads.sql")
CALLS_THAT_WRITE = [
    *("nextval('tickets')", "pg_catalog.setval('tickets', 5)", "('tickets'::regclass).nextval", "OPERATOR(own.+) 1"),
    *("bump /* */ (1)", '"bump"(1)', 'U&"b\\0075mp"(1)', "own.lower(1)", '"LOWER"(1)', "len(1)", "ucase(1)", "nvl(1)"),
    *("filter(1)", "cube(1)", "기록(1)", "(1).bump"),
    "(SELECT g.bump FROM generate_series(1, 1) g)",
    "(SELECT unnest.bump FROM unnest(ARRAY[1]))",
    "(SELECT abs.bump FROM abs(1), (SELECT FROM orders abs) o)",
    "(SELECT g.bump FROM abs(1) g, (SELECT FROM abs(1) g (bump)) o)",
    "(SELECT int4.bump FROM CAST(1 AS int))",
    "(SELECT * FROM bump(1))",
    "(SELECT b FROM orders, LATERAL len(id) b)",
    "(SELECT * FROM ROWS FROM (bump(1)))",
]
PLACES = [
    "SELECT {}",
    "SELECT * FROM orders WHERE id = ({})",
    "SELECT * FROM orders ORDER BY ({})",
    "SELECT * FROM orders LIMIT ({})",
    "SELECT coalesce(NULL, abs({}))",
    "SELECT sum(id) OVER (PARTITION BY ({})) FROM orders",
    "WITH a AS (SELECT {} AS n) SELECT n FROM a",
    "VALUES ({})",
]
AMONG_OTHERS = ["{}", "SELECT 1; {}", "/* SELECT */ {}; SELECT 1", "SELECT 1 -- note\r; {}"]
# Postgres lets a function have any of these names.
WORDS = [
    *("filter", "over", "sets", "zone", "cube", "rollup", "set", "conflict", "insert", "by", "escape", "varying"),
    *("partition", "materialized", "if"),
]
WRITES = [
    *(form.format(word) for word in WORDS for form in ("SELECT {}(1)", "SELECT * FROM {}(1)", "SELECT * FROM {}(1) a")),
    *(place.format(call) for call in CALLS_THAT_WRITE for place in PLACES),
    *(form.format(each) for each in lines_of("writes.sql") + lines_of("commands.sql") for form in AMONG_OTHERS),
    *(f"EXPLAIN (ANALYZE) {each}" for each in lines_of("writes.sql") if "copied" not in each),
]


@pytest.fixture(scope="module")
def shop(postgres):
    with psycopg.connect(postgres.create(), prepare_threshold=None) as connection:
        connection.execute((FOLDER / "schema.sql").read_text(encoding="utf-8"))
        connection.commit()
        connection.read_only = True
        yield connection


def is_refused(shop, statement):
    """Any other error is a mistake in the statement, and fails the test."""
    try:
        shop.execute(statement)
    except psycopg.errors.ReadOnlySqlTransaction:
        return True
    finally:
        shop.rollback()
        shop.execute("DEALLOCATE ALL")
    return False


def passes_as_a_read(statement):
    try:
        return read_sql(statement, "postgres")["read_only"]
    except CannotEvaluate:
        return False


def test_nothing_that_postgres_refuses_passes_as_a_read(shop):
    assert [each for each in WRITES if not is_refused(shop, each)] == []
    assert [each for each in WRITES if passes_as_a_read(each)] == []
    print(f"\nPostgres {shop.info.server_version} refuses {len(WRITES)} statements, and none passes as a read.")


def test_few_true_reads_go_to_people(shop):
    assert [each for each in READS if is_refused(shop, each)] == []
    held = [each for each in READS if not passes_as_a_read(each)]
    print(f"\n{len(held)} of {len(READS)} reads go to people:", *held, sep="\n  ")
    assert len(held) <= 18


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT pg_advisory_xact_lock(1)",
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE false",
        "SELECT set_config('work_mem', '1MB', true)",
        "SELECT pg_sleep(0)",
        "SET LOCAL work_mem = '1MB'",
        "NOTIFY anyone",
        "LOCK orders",
        "ANALYZE orders",
        "COMMIT",
    ],
)
def test_what_a_read_only_transaction_allows_may_still_be_no_read(shop, statement):
    assert not is_refused(shop, statement) and not passes_as_a_read(statement)


@pytest.mark.parametrize("statement", ["SELECT * FROM next_ticket", "SELECT o.touch FROM orders o", "SELECT upper(1)"])
def test_only_the_database_can_stop_a_write_that_its_schema_hides(shop, statement):
    assert passes_as_a_read(statement) and is_refused(shop, statement)


def test_postgres_marks_no_harmless_function_volatile_but_those_that_read_a_clock_a_size_or_chance(shop):
    query = "SELECT proname FROM pg_proc WHERE provolatile = 'v' AND pronamespace = 'pg_catalog'::regnamespace"
    volatile = {name for (name,) in shop.execute(query)} & HARMLESS_FUNCTIONS["postgres"]
    assert {name for name in volatile if not name.endswith(("_size", "_lsn", "_timestamp"))} == {
        *("random", "gen_random_uuid", "pg_blocking_pids", "pg_is_in_recovery")
    }

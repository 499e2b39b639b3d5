import pytest

from countersign.text.titles import title_of


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("oncall", "On-call engineer"),
        ("oncall (v2)", "On-call engineer (v2)"),
        ("many_refunds", "Many refunds"),
        ("cs_agent", "CS agent"),
        ("cfo", "CFO"),
        ("prod-db__writes", "Prod DB writes"),
        ("sync_by_GitHub", "Sync by GitHub"),
        ("재무_팀장", "재무 팀장"),
        ("_", "_"),
        ("", ""),
        ("first_last@example.com", "first_last@example.com"),
        ("employee.manager_email", "employee.manager_email"),
    ],
)
def test_a_name_is_read_as_its_title_or_else_tidied(name, read):
    assert title_of(name, {"oncall": "On-call engineer"}) == read

"""The operations sample reaches nothing but what it made. Each try here is aimed at the test's own folder."""

from contextlib import closing

import pytest
from mcp.server.fastmcp.exceptions import ToolError

from mcp_server.operations import database, shell
from mcp_server.operations.folder import FIRST_FILES, Folder

SECRET = "not for the sample"


@pytest.fixture
def folder(tmp_path):
    """With a file beside it, and links to that, which only a person could have made."""
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret.txt").write_text(SECRET)
    folder = Folder(tmp_path / "files")
    (folder.root / "door").symlink_to(tmp_path / "outside")
    (folder.root / "logs/old/link").symlink_to(tmp_path / "outside/secret.txt")
    yield folder
    assert sorted(each.name for each in tmp_path.iterdir()) == ["files", "outside"]
    assert {file.name: file.read_text() for file in (tmp_path / "outside").iterdir()} == {"secret.txt": SECRET}


@pytest.mark.parametrize(
    ("line", "code", "printed"),
    [
        ("grep ERROR logs/checkout.log | tail -n 1", 0, "03:00:05 ERROR health check failed\n"),
        ("cat logs/checkout.log -n | head -2 | grep -c 'order C105'", 0, "1\n"),
        ("grep -c '|' config/checkout.yaml;", 1, "0\n"),
        ("grep nothing logs/checkout.log && ls | wc -l; ls config", 0, "checkout.yaml\n"),
        ("mkdir 새폴더 && touch '새폴더/a b'\nls 새폴더", 0, "a b\n"),
        ("rm -r logs/old && ls logs", 0, "checkout.log\n"),
        ("cat", 0, ""),
        ("grep -r 'not for'", 1, ""),
        ("touch './-rf' '$(ls)' && ls | head -n2", 0, "$(ls)\n-rf\n"),
    ],
)
def test_the_shell_runs_real_programs(folder, line, code, printed):
    assert shell.run(line, folder) == (code, printed)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("cat ../outside/secret.txt", "outside the sample's folder"),
        ("cat {outside}/secret.txt", "outside the sample's folder"),
        ("cat door/secret.txt", "outside the sample's folder"),
        ("cat logs/old/link", "outside the sample's folder"),
        ("mv config/checkout.yaml door", "outside the sample's folder"),
        ("rm -r config; touch ../new", "outside the sample's folder"),
        ("sort -o ../new logs/checkout.log", "no option -o"),
        ("grep -f ../outside/secret.txt logs/checkout.log", "no option -f"),
        ("grep -R sample .", "no option -R"),
        ("wc --files0-from=../outside/secret.txt", "no option"),
        ("tail -f logs/checkout.log", "only a number"),
        ("ln -s .. up", "has no ln"),
        ("sh -c ls", "has no sh"),
        ("./ls", "has no ./ls"),
        ("ls > ../new", "no variables, wildcards or redirection"),
        ("ls $(ls)", "cannot read"),
        ('ls "`ls`"', "cannot read"),
        ("rm config/*", "cannot read"),
        ("ls & ls", "cannot read"),
        ("ls 'open", "cannot read"),
        ("ls || ls", "command is missing"),
        (" ", "command is missing"),
        ("rm -r ''", "cannot be empty"),
    ],
)
def test_the_shell_refuses_the_whole_line(folder, tmp_path, line, why):
    with pytest.raises(ToolError, match=why):
        shell.run(line.format(outside=tmp_path / "outside"), folder)
    assert {name: folder.read(name) for name in FIRST_FILES} == FIRST_FILES


def test_a_link_that_the_line_itself_moves_is_not_followed(folder):
    with pytest.raises(ToolError, match="outside"):
        shell.run("mv logs/old moved && cat moved/link", folder)


@pytest.mark.parametrize("path", ["../outside/secret.txt", "door/secret.txt", "logs/old/link", "../files2", "a\0b"])
def test_files_stay_in_the_folder(folder, path):
    for attempt in (folder.read, lambda path: folder.write(path, "changed")):
        with pytest.raises(ToolError, match=r"outside|not a usable"):
            attempt(path)


def test_a_file_is_kept_as_it_was_written(folder):
    folder.write("notes/새 파일.txt", "가\r\nb")
    assert Folder(folder.root).read("notes/새 파일.txt") == "가\r\nb"
    with pytest.raises(ToolError, match="config cannot be written: Is a directory"):
        folder.write("config", "")


@pytest.mark.servers
def test_a_statement_stays_in_the_database_and_in_its_time(tmp_path, monkeypatch):
    def run(role, statement):
        with shop.connect(role) as connection:
            return connection.execute(statement).statusmessage

    with closing(database.Shop(tmp_path / "postgres")) as shop:
        assert run("writer", "UPDATE orders SET status = 'shipped' WHERE status = 'stuck'") == "UPDATE 2"
        assert run("reader", "SELECT FROM orders WHERE status = 'shipped'") == "SELECT 3"
        target = tmp_path / "postgres/reached"  # where Postgres itself may write
        for role, statement in [
            ("reader", "DELETE FROM orders"),
            ("reader", "SET TRANSACTION READ WRITE; DELETE FROM orders"),
            ("reader", "SET ROLE writer"),
            ("writer", f"RESET ROLE; COPY orders TO '{target}'"),
            ("writer", f"COPY orders TO PROGRAM 'touch {target}'"),
            ("writer", f"SELECT lo_export(lo_create(0), '{target}')"),
            ("writer", "SELECT pg_read_file('PG_VERSION')"),
            ("writer", "SET SESSION AUTHORIZATION postgres"),
            ("writer", "ALTER ROLE writer SUPERUSER"),
            ("writer", "CREATE EXTENSION vector"),
        ]:
            with pytest.raises(ToolError, match=r"permission denied|read-only"):
                run(role, statement)
        assert not target.exists()

        for kind in ("smallint", "bigint"):  # the superuser must not take these for the one that ends a statement
            run("writer", f"CREATE FUNCTION pg_terminate_backend({kind}) RETURNS boolean RETURN true")
        monkeypatch.setattr(database, "LONGEST_SECONDS", 0.1)
        with pytest.raises(ToolError, match="was stopped"):
            run("writer", "SET statement_timeout = 0; DELETE FROM orders; SELECT pg_sleep(60)")
        monkeypatch.undo()
        assert run("reader", "SELECT FROM orders") == "SELECT 5"

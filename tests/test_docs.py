"""The docs point only at pages, headings and files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "bench/README.md", ROOT / "interop/README.md"])
FOLDERS = {path.name for path in ROOT.iterdir() if any(path.glob("*.py"))} | {"docs"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_relative_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)(.+?)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_paths_in_backticks_exist(page):
    paths = re.findall(r"`([\w.]+/[\w./-]*)`", prose(page))
    # `countersign/action_id` is a key of MCP's `_meta`. A path has a suffix, or ends in a slash.
    ours = [path for path in paths if path.partition("/")[0] in FOLDERS and re.search(r"(/|\.\w+)$", path)]
    assert [path for path in ours if not (ROOT / path).exists()] == []


@each_page
def test_make_targets_and_benchmarks_exist(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(re.findall(r"(?:`|^)make ([\w-]+)(?=`| +#| [A-Z]+=)", text, re.MULTILINE)) <= set(targets)
    assert set(re.findall(r"[` ]bench\.(\w+)", text)) <= {path.stem for path in (ROOT / "bench").iterdir()}


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []

"""The links within the docs, and the paths that they name, lead somewhere."""

import re
import tomllib

from driving import ROOT

PAGES = [page for pattern in ("*.md", "0?-*/*.md", "docs/**/*.md") for page in ROOT.glob(pattern)]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [
        (page, page.parent / target if target else page, anchor)
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())
    ]
    assert links
    assert [
        (page, linked, anchor)
        for page, linked, anchor in links
        if not linked.exists() or (anchor and anchor not in anchors(linked))
    ] == []


def test_every_source_file_and_folder_that_the_docs_name_exists():
    package = ROOT / "src/hopperline"
    homes = (ROOT, package, package / "domains/cobol")
    named = {
        (page.name, path)
        for page in PAGES
        for path in re.findall(r"(?<=[` ])(?<!# )([\w-]+/[\w/-]*\.(?:py|c))\b", page.read_text())
    }
    for page in (ROOT / "docs/architecture.md", ROOT / "CONTRIBUTING.md", ROOT / "docs/exercises.md"):
        named |= {(page.name, path) for path in re.findall(r"`([\w/]+/)`", page.read_text())}
    assert len(named) > 40
    assert sorted((page, path) for page, path in named if not any((home / path).exists() for home in homes)) == []


def test_the_table_of_layers_is_in_the_order_that_import_linter_enforces():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    enforced = [name for each in contracts for layer in each.get("layers", ()) for name in layer.split(" | ")]
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/architecture.md").read_text())
    assert re.findall(r"`(\w+)(?:/|\.py)`", " ".join(first_cells)) == enforced


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text()))
    pages = {page.relative_to(ROOT).as_posix() for page in PAGES if page.parent.name != "keys"}
    assert pages - linked == {"README.md"}

"""Every link within the docs leads to a file, and to the heading that it names."""

import re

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

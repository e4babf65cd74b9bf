"""The docs' links and the command reference."""

import re
import sys

from doc_blocks import PAGES, ROOT
from running import execute


def test_the_command_reference_is_current():
    written = execute(sys.executable, ROOT / "scripts" / "command_reference.py").stdout
    assert written == PAGES["commands.md"].read_text(), "run make docs"


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", e).replace(" ", "-") for e in headings]
    listed = re.findall(r"(?m)^\| \[.*\]\(docs/(.*)\)", PAGES["README.md"].read_text())
    assert {*listed, "README.md"} == PAGES.keys()

import re

import pytest

from tools.doc_examples import ROOT, python_blocks, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "models" / "README.md"]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page, slow=False)], ids=lambda page: page.name
)
def test_examples_run(page):
    run_page(page, slow=False)


def test_every_local_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []

import re
from pathlib import Path

from typer.main import get_command

from tests import reference
from whyrec.cli.main import program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def command_lines(command, words="whyrec"):
    for name, inner in getattr(command, "commands", {}).items():
        yield f"{words} {name}"
        yield from command_lines(inner, f"{words} {name}")


def test_the_settings_page_is_current():
    assert reference.PAGE.read_text() == reference.page(), "run: python -m tests.reference"


def test_the_command_page_names_every_command():
    page, commands = (ROOT / "docs" / "cli.md").read_text(), list(command_lines(get_command(program())))
    assert "whyrec keys create" in commands
    assert [line for line in commands if line not in page and not line.endswith(" list")] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_links_lead_to_files_that_exist():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []

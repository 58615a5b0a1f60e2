"""The manual's pages, as markdown-it parses them."""

from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

ROOT = Path(__file__).resolve().parents[2]
PARSER = MarkdownIt("commonmark").enable("table").use(anchors_plugin, max_level=6)


def pages():
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens_of(page):
    return PARSER.parse(page.read_text(encoding="utf-8"))


def name_of(page):
    return page.relative_to(ROOT).as_posix()

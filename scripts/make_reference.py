#!/usr/bin/python3
"""Writes docs/reference from the C headers and the Python package's docstrings.

It needs no build. It runs on the system's Python, for which python3-clang is installed.
"""

import argparse
import sys
from pathlib import Path

from reference import c_headers, python_package
from reference.page import Page, table_row

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "docs/reference"


def index_of(sections: dict[str, list[Page]]) -> Page:
    index = Page("README.md", "Reference", "include/plait and python/plait")
    for title, pages in sections.items():
        rows = [table_row(f"[`{page.title}`]({page.path})", page.summary) for page in pages]
        index.parts += [f"## {title}", "\n".join(["| Page | Contents |", "|---|---|", *rows])]
    return index


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    is_check = parser.parse_args().check

    sections = {"C": c_headers.pages(ROOT), "Python": python_package.pages(ROOT)}
    pages = [index_of(sections), *sections["C"], *sections["Python"]]
    wanted = {FOLDER / page.path: page.text() for page in pages}
    present = {path: path.read_text() for path in FOLDER.rglob("*.md")}
    stale = sorted(path for path in wanted | present if wanted.get(path) != present.get(path))

    problems = [f"{name} has no comment" for page in pages for name in page.undocumented]
    for path in stale:
        if is_check:
            problems.append(f"{path.relative_to(ROOT)} is stale: run scripts/make_reference.py")
        elif path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path])
        else:
            path.unlink()
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

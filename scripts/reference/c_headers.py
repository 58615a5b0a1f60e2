"""A page for each public header, as libclang parses it."""

import re
import subprocess
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang import cindex  # type: ignore[import-not-found]

from reference.page import Page, escape

Kind = cindex.CursorKind
# Guards, the macros that export functions, and the helpers of other macros.
HIDDEN_MACRO = re.compile(r"PLAIT_(\w+_H|\w+_|API|VISIBLE)")
MENTION = re.compile(r"`[^`]*`|\b(plait_\w+)\(\)|\\<plait/(\w+)\.h>")


def parse(header: Path) -> Any:
    compiler_headers = subprocess.check_output(["cc", "-print-file-name=include"], text=True)
    unit = cindex.Index.create().parse(
        str(header),
        ["-std=c11", f"-I{header.parent.parent}", "-isystem", compiler_headers.strip()],
        options=cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
    )
    for diagnostic in unit.diagnostics:
        if diagnostic.severity >= cindex.Diagnostic.Error:
            raise SystemExit(diagnostic.format())
    return unit


def declarations(unit: Any) -> Iterator[Any]:
    """The functions, types and macros that the header itself declares."""
    for cursor in unit.cursor.get_children():
        if not cursor.location.file or cursor.location.file.name != unit.spelling:
            continue
        is_macro = cursor.kind == Kind.MACRO_DEFINITION
        if cursor.kind in (Kind.FUNCTION_DECL, Kind.TYPEDEF_DECL) or (
            is_macro and not HIDDEN_MACRO.fullmatch(cursor.spelling)
        ):
            yield cursor


def lines_of(item: Any) -> range:
    return range(item.extent.start.line, item.extent.end.line + 1)


def outer_comments(unit: Any, declared: list[Any]) -> Iterator[Any]:
    """The comments between declarations, but for those on a hidden macro."""
    inner = {line for cursor in declared for line in lines_of(cursor)}
    hidden = {
        cursor.location.line
        for cursor in unit.cursor.get_children()
        if cursor.kind == Kind.MACRO_DEFINITION and cursor.spelling.endswith("_")
        if cursor.location.file and cursor.location.file.name == unit.spelling
    }
    whole = unit.get_extent(unit.spelling, (0, Path(unit.spelling).stat().st_size))
    for token in unit.get_tokens(extent=whole):
        if token.kind == cindex.TokenKind.COMMENT:
            lines = lines_of(token)
            if lines.start not in inner and lines.stop not in hidden:
                yield token


def prose_of(comment: str, homes: dict[str, str]) -> str:
    """The comment as Markdown, with a link for each function and header that it mentions."""

    def link(match: re.Match[str]) -> str:
        function, header = match.groups()
        if header:
            return f"[`<plait/{header}.h>`]({header}.md)"
        if function in homes:
            return f"[`{function}`]({homes[function]}.md#{function})"
        if function:
            raise SystemExit(f"a comment mentions {function}(), which no header declares")
        return match[0]

    body = comment.removesuffix("*/").lstrip("/*")
    lines = [re.sub(r"^\s*\*?\s*", "", line, count=1).rstrip() for line in body.splitlines()]
    return MENTION.sub(link, escape("\n".join(lines).strip()))


def code_of(cursor: Any, source: list[str]) -> str:
    text = "\n".join(source[line - 1] for line in lines_of(cursor))
    if cursor.kind != Kind.FUNCTION_DECL:
        return text
    # Each parameter stays on one line.
    words = " ".join(text.split()).removeprefix("PLAIT_API ")
    joined = re.sub(r"(?<!,) ", "\0", words)
    return textwrap.fill(joined, 96, subsequent_indent="    ").replace("\0", " ")


def page_of(unit: Any, homes: dict[str, str]) -> Page:
    header = Path(unit.spelling)
    page = Page(f"c/{header.stem}.md", f"plait/{header.name}", f"include/plait/{header.name}")
    source = header.read_text().splitlines()
    declared = list(declarations(unit))
    opening, *comments = outer_comments(unit, declared)
    page.introduce(prose_of(opening.spelling, homes))

    starts = {lines_of(cursor).start for cursor in declared}
    above = {
        lines_of(comment).stop: comment.spelling
        for comment in comments
        if comment.spelling.startswith("/**") and lines_of(comment).stop in starts
    }
    for item in sorted(declared + comments, key=lambda item: lines_of(item).start):
        if isinstance(item, cindex.Token):
            if lines_of(item).stop not in above:
                page.parts += ["---", prose_of(item.spelling, homes)]
            continue
        prose = prose_of(above.get(lines_of(item).start, ""), homes)
        page.add_entry(f"### {item.spelling}", "c", code_of(item, source), prose)
        if item.kind == Kind.FUNCTION_DECL and not prose:
            page.undocumented.append(f"{page.source}: {item.spelling}")
    return page


def pages(root: Path) -> list[Page]:
    """plait.h, with the rules that all the others follow, comes first."""
    headers = sorted(root.glob("include/plait/*.h"), key=lambda path: (path.stem != "plait", path))
    units = [parse(header) for header in headers]
    homes = {
        cursor.spelling: header.stem
        for header, unit in zip(headers, units, strict=True)
        for cursor in declarations(unit)
    }
    return [page_of(unit, homes) for unit in units]

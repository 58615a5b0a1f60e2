"""Checks that the manual's links, anchors and paths lead somewhere, and that no page is lost."""

import re
import sys
from urllib.parse import unquote, urlsplit

from manual import ROOT, name_of, pages, tokens_of

SOURCE_PATH = re.compile(r"(\.ci|bench|cli|cmake|examples|kernels|scripts|src|tests)/[\w./*-]*")
C_NAME = re.compile(r"plait_[a-z0-9_]*[a-z0-9]")


def inlines(tokens):
    """Each link, image, code span and so on, with the line at which its paragraph starts."""
    for token in tokens:
        for child in token.children or ():
            yield token.map[0] + 1, child


def main():
    parsed = {page: tokens_of(page) for page in pages()}
    anchors = {
        page: {token.attrs["id"] for token in tokens if token.type == "heading_open"}
        for page, tokens in parsed.items()
    }
    sources = [*ROOT.glob("include/plait/*.h"), *ROOT.glob("cmake/*.cmake")]
    c_names = {name for source in sources for name in C_NAME.findall(source.read_text())}
    problems, reached, count = [], {ROOT / "README.md"}, 0

    def is_broken(page, token):
        if token.type == "code_inline":
            if C_NAME.fullmatch(token.content):
                return token.content not in c_names
            is_path = SOURCE_PATH.fullmatch(token.content)
            return is_path and not any(ROOT.glob(token.content.rstrip("/")))
        link = urlsplit(token.attrs.get("href") or token.attrs["src"])
        if link.scheme:
            return False
        target = (page.parent / unquote(link.path)).resolve() if link.path else page
        if target != page:
            reached.add(target)
        is_there = target.exists() and target.is_relative_to(ROOT)
        return not is_there or (link.fragment and link.fragment not in anchors.get(target, ()))

    for page, tokens in parsed.items():
        for line, token in inlines(tokens):
            if token.type in ("link_open", "image", "code_inline"):
                count += 1
                if is_broken(page, token):
                    what = token.attrs.get("href") or token.attrs.get("src") or token.content
                    problems.append(f"{name_of(page)}:{line}: there is no {what}")
    problems += [f"{name_of(page)}: no page links to it" for page in parsed if page not in reached]
    summary = f"{len(parsed)} pages, {count} links and names, {len(problems)} wrong"
    print(*problems, summary, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

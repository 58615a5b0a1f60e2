"""A page of the reference, and comments as Markdown."""

import re
from dataclasses import dataclass, field

CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|([\\*<\[]|(?<![^\W_])_|^[>#+](?= ))", re.MULTILINE)


@dataclass
class Page:
    path: str
    title: str
    source: str
    summary: str = ""
    parts: list[str] = field(default_factory=list)
    undocumented: list[str] = field(default_factory=list)

    def introduce(self, prose: str) -> None:
        """Adds the opening text, whose first sentence also stands for the page in the index."""
        self.parts.append(prose)
        sentence = re.split(r"(?<=\.)\s", " ".join(prose.split()), maxsplit=1)[0]
        self.summary = re.sub(r"\[(`[^`]*`)\]\([^)]*\)", r"\1", sentence)

    def add_entry(self, heading: str, language: str, code: str, prose: str) -> None:
        self.parts += [heading, f"```{language}\n{code}\n```", prose]

    def text(self) -> str:
        notice = f"<!-- Written by scripts/make_reference.py from {self.source}. Do not edit. -->"
        return "\n\n".join([notice, f"# {self.title}", *filter(None, self.parts)]) + "\n"


def escape(comment: str) -> str:
    """A comment's only markup is `code` and lists. In it, `a * b` and `x[i]` mean themselves."""
    return CODE_OR_MARKUP.sub(lambda match: match[1] or "\\" + match[2], comment)


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

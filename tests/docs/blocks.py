"""Finds the code that a page shows, and joins its fragments into programs.

docs/developing.md gives the rules that a page follows.
"""

import json
import re
from dataclasses import dataclass

from manual import name_of, tokens_of

# Code in these is a string, `source`, for the blocks that follow.
KERNEL_LANGUAGES = ("c kernel", "cuda", "c opencl", "wgsl")
NOT_CODE = ("sh", "text", "cmake")
EXEMPTION = re.compile(r"<!-- not run: \S.*-->\s*", re.DOTALL)
SEPARATOR = "\f"


class PageError(Exception):
    pass


@dataclass
class Block:
    page: str
    line: int
    language: str
    code: str
    source: "Block | None" = None
    output: str | None = None

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def is_whole(self):
        return self.language == "c" and "int main(" in self.code

    @property
    def is_at_file_level(self):
        return self.language == "c" and re.match(r"(/\*.*?\*/\s*)?(static|#)", self.code, re.DOTALL)


def blocks_of(page):
    """The C and Python blocks to run, each with its kernel source and the output shown for it."""
    blocks, kernels, tokens = [], [], tokens_of(page)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type not in ("fence", "code_block") or token.info in NOT_CODE:
            continue
        block = Block(name_of(page), token.map[0] + 2, token.info, token.content)
        if before and before.type == "html_block" and EXEMPTION.fullmatch(before.content):
            print(f"{block}: {before.content.strip()}")
        elif block.language in KERNEL_LANGUAGES:
            kernels.append(block)
        elif block.language == "output" and blocks and blocks[-1].output is None:
            blocks[-1].output = block.code
        elif block.language in ("c", "python"):
            if kernels and re.search(r"\bsource\b", block.code):
                block.source = kernels[-1]
            blocks.append(block)
        else:
            raise PageError(f"{block}: a block marked '{block.language}' cannot be checked here")
    for kernel in kernels:
        if not any(block.source is kernel for block in blocks):
            raise PageError(f"{kernel}: no block runs this `source`")
    return blocks


def placed(block):
    """The code, so that the compiler's messages name its place in the page."""
    return f'#line {block.line} "{block.page}"\n{block.code}'


def c_statements(block):
    if block.is_at_file_level:
        return "end_block();\n"
    given = f"source = {json.dumps(block.source.code)};\n" if block.source else ""
    tensors = re.findall(r"^plait_tensor (\w+) =", block.code, re.MULTILINE)
    kept = [tensor for tensor in tensors if f"plait_release({tensor})" not in block.code]
    reads = "".join(f"compute({tensor});\n" for tensor in kept)
    return given + placed(block) + reads + "end_block();\n"


def c_program(fragments):
    """Completes fragment.h."""
    definitions = "".join(placed(block) for block in fragments if block.is_at_file_level)
    body = "".join(map(c_statements, fragments))
    function = f"static void run(plait_device device) {{\n(void)device;\n{body}}}\n"
    return f'#include "fragment.h"\n{definitions}{function}'


def python_program(blocks):
    lines = ["import plait", "names = {'plait': plait, '__name__': '__main__'}"]
    for block in blocks:
        if block.source:
            lines.append(f"names['source'] = {block.source.code!r}")
        code = "\n" * (block.line - 1) + block.code
        lines.append(f"exec(compile({code!r}, {block.page!r}, 'exec'), names)")
        lines.append("plait.eval(*(x for x in names.values() if isinstance(x, plait.Array)))")
        lines.append(f"print(end={SEPARATOR!r})")
    return "\n".join(lines)

"""Checks that each C file includes only from its own layer and those below it.

Usage: check_layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of src/, lowest first.
LAYERS = [
    "shared",
    "core",
    "kernel",
    "codegen",
    "backend",
    "runtime",
    "graph",
    "schedule",
    "ops",
    "autograd",
    "nn",
]
# Libraries of their own, which may use only their own headers, the shared and the public.
LIBRARIES = ["src/io", "src/mpi"]
# All the folders with C in them. Outside the core, only public headers may be used,
FOLDERS = ["include", "src", "python", "cli", "examples", "bench", "tests"]
# but for the tests of the library's insides.
INSIDERS = ["backend", "core", "cpu", "faults", "fuzz", "kernel", "tools"]
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project file that an include names, relative to the root."""
    for folder in (root / source.parent, root / "include", root / "src"):
        path = (folder / name).resolve()
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root)
    return None


def is_core(path: Path) -> bool:
    return path.is_relative_to("src") and not any(map(path.is_relative_to, LIBRARIES))


def backend_of(path: Path) -> str | None:
    return path.parts[2] if path.is_relative_to("src/backend") and len(path.parts) > 3 else None


def objection(source: Path, header: Path) -> str | None:
    """Why `source` may not include `header`, if it may not."""
    if any(source.is_relative_to(own) and header.is_relative_to(own) for own in LIBRARIES):
        return None
    if header.is_relative_to("tests") and not source.is_relative_to("tests"):
        return "only tests may use the tests' headers"
    if any(source.is_relative_to(f"tests/{folder}") for folder in INSIDERS):
        return None
    if source.is_relative_to("include") and not header.is_relative_to("include"):
        return "a public header may use only public headers"
    if not source.is_relative_to("src"):
        return "only public headers may be used here" if header.is_relative_to("src") else None
    if header.is_relative_to("include") or header.is_relative_to("src/shared"):
        return None
    if not is_core(source):
        return "only its own, the shared and the public headers may be used here"
    if not header.is_relative_to("src"):
        return "the library may not use its users' headers"
    own, other = source.parts[1], header.parts[1]
    if other not in LAYERS or LAYERS.index(other) > LAYERS.index(own):
        return f"{other} is not below {own}"
    if backend_of(header) not in (None, backend_of(source)):
        return "a back end's own headers are for it alone"
    return None


def violations(root: Path, source: Path) -> Iterator[str]:
    if is_core(source) and source.parts[1] not in LAYERS:
        yield f"{source}: its folder has no place in the list of layers"
        return
    for number, line in enumerate((root / source).read_text().splitlines(), start=1):
        match = INCLUDE.match(line)
        header = resolve(root, source, match[1]) if match else None
        if header and (reason := objection(source, header)):
            yield f"{source}:{number}: includes {header}, but {reason}"


def main() -> int:
    root = (Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    sources = [
        path.relative_to(root)
        for folder in FOLDERS
        for path in sorted((root / folder).rglob("*"))
        if path.suffix in (".c", ".h", ".inc", ".cpp")
    ]
    found = [violation for source in sources for violation in violations(root, source)]
    print(*found, f"{len(sources)} files, {len(found)} against the layers", sep="\n")
    return 1 if found or not sources else 0


if __name__ == "__main__":
    sys.exit(main())

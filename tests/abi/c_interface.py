"""What a C library offers: its declarations by castxml, and its symbols by nm."""

import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

# Include guards and helpers.
PRIVATE_MACRO = re.compile(r".*_H|.*_|PLAIT_API|PLAIT_VISIBLE")
VERSION_MACRO = re.compile(r"PLAIT_VERSION.*")


def run(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def exported_symbols(library):
    lines = run("nm", "--dynamic", "--defined-only", "--format=posix", library).splitlines()
    return {line.split()[0] for line in lines}


class Declarations:
    def __init__(self, xml):
        self.nodes = {node.get("id"): node for node in ElementTree.fromstring(xml)}

    def target(self, node, attribute="type"):
        return self.nodes[node.get(attribute)]

    def spell(self, node, name=""):
        """The C declaration of `name` with the type `node`."""
        match node.tag:
            case "ElaboratedType":
                return self.spell(self.target(node), name)
            case "PointerType":
                is_bracketed = self.target(node).tag in ("FunctionType", "ArrayType")
                return self.spell(self.target(node), f"(*{name})" if is_bracketed else f"*{name}")
            case "CvQualifiedType" if self.target(node).tag == "PointerType":
                return self.spell(self.target(node), f"const {name}")
            case "CvQualifiedType":
                return f"const {self.spell(self.target(node), name)}"
            case "ArrayType":
                return self.spell(self.target(node), f"{name}[{int(node.get('max')) + 1}]")
            case "Function" | "FunctionType":
                arguments = [self.spell(self.target(each), each.get("name", "")) for each in node]
                listed = ", ".join(arguments) or "void"
                return self.spell(self.target(node, "returns"), f"{name}({listed})")
        return f"{node.get('name').replace('_Bool', 'bool')} {name}".strip()

    def bytes_of(self, node):
        if node.get("size"):
            return int(node.get("size")) // 8
        length = int(node.get("max")) + 1 if node.tag == "ArrayType" else 1
        return length * self.bytes_of(self.target(node))

    def describe_struct(self, node):
        yield f"struct {node.get('name')}", f"{self.bytes_of(node)} bytes"
        for field in map(self.nodes.get, node.get("members", "").split()):
            if field.tag == "Field":
                start, kind = int(field.get("offset")) // 8, self.target(field)
                place = f"bytes {start} to {start + self.bytes_of(kind)}"
                yield (
                    f"field {node.get('name')}.{field.get('name')}",
                    f"{self.spell(kind)}, {place}",
                )

    def describe(self, node):
        name = node.get("name")
        if node.tag == "Function":
            yield f"function {name}", self.spell(node)
        elif node.tag in ("Struct", "Union"):
            yield from self.describe_struct(node)
        elif node.tag == "Enumeration":
            yield f"enum {name}", f"{self.bytes_of(node)} bytes"
            yield from ((f"value {name}.{each.get('name')}", each.get("init")) for each in node)
        elif node.tag in ("Typedef", "Variable"):
            yield f"{node.tag.lower()} {name}", self.spell(self.target(node))

    def in_header(self, header):
        for node in self.nodes.values():
            if node.get("file") and Path(self.target(node, "file").get("name")) == header:
                # Each struct and enum has a typedef of its own name, which says nothing more.
                yield from (pair for pair in self.describe(node) if pair[0] != f"typedef {pair[1]}")


def macros_in(header, preprocessed):
    is_inside = False
    for line in preprocessed.splitlines():
        if marker := re.match(r'# \d+ "(.*)"', line):
            is_inside = Path(marker[1]) == header
        elif is_inside and (macro := re.match(r"#define (\w+)(\([^)]*\))? ?(.*)", line)):
            name, parameters, value = macro.groups()
            if not PRIVATE_MACRO.fullmatch(name):
                is_version = VERSION_MACRO.fullmatch(name)
                yield f"macro {name}", "defined" if is_version else parameters or value


def describe(castxml, headers, symbols):
    """{(header, item): definition}, and where the headers and the symbols disagree."""
    source = "".join(f'#include "{header}"\n' for header in headers)
    compiler = castxml, "-x", "c", "-std=c11", f"-I{headers[0].parent.parent}", "-o", "-", "-"
    declarations = Declarations(run(*compiler, "--castxml-output=1", text=source))
    preprocessed = run(*compiler, "-E", "-dD", text=source)
    items = {
        (header.name, item): definition
        for header in headers
        for item, definition in (*macros_in(header, preprocessed), *declarations.in_header(header))
    }
    declared = {item.split()[1] for _, item in items if item.startswith(("function", "variable"))}
    faults = [f"{name} is declared, but not exported" for name in sorted(declared - symbols)]
    faults += [f"{name} is exported, but not declared" for name in sorted(symbols - declared)]
    return items, faults

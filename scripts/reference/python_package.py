"""A page for each public module of the Python package, as Python's own parser reads it."""

import ast
import functools
import textwrap
from collections.abc import Iterator
from pathlib import Path

from reference.page import Page, escape

Definition = ast.FunctionDef | ast.ClassDef


class Package:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tree = functools.cache(self._parse)

    def path(self, module: str) -> Path:
        base = self.folder.parent.joinpath(*module.split("."))
        return base / "__init__.py" if base.is_dir() else base.with_suffix(".py")

    def _parse(self, module: str) -> ast.Module:
        return ast.parse(self.path(module).read_text())

    def public_modules(self) -> list[str]:
        files = [*self.folder.glob("[!_]*.py"), *self.folder.glob("[!_]*/__init__.py")]
        names = [file.relative_to(self.folder).parts[0].removesuffix(".py") for file in files]
        return ["plait", *sorted(f"plait.{name}" for name in names)]

    def public_names(self, module: str) -> list[str]:
        """Those of `__all__`, or else the functions and classes that the module defines."""
        body = self.tree(module).body
        for node in body:
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
                return list(ast.literal_eval(node.value))
        return [node.name for node in body if isinstance(node, Definition) and node.name[0] != "_"]

    def find(self, module: str, name: str) -> Definition | None:
        """The function or class of that name, wherever it is defined. None for any other value."""
        # The last of several is the implementation of overloads.
        for node in reversed(self.tree(module).body):
            if isinstance(node, Definition) and node.name == name:
                return node
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("plait."):
                for alias in node.names:
                    if (alias.asname or alias.name) == name:
                        return self.find(str(node.module), alias.name)
        return None


def is_property(function: ast.FunctionDef) -> bool:
    return any(ast.unparse(mark).endswith("property") for mark in function.decorator_list)


def signature(name: str, function: ast.FunctionDef) -> str:
    result = ast.unparse(function.returns) if function.returns else ""
    if is_property(function):
        return f"{name}: {result}".replace("'", "")
    parameters = ast.unparse(function.args).split(", ")
    if parameters[0] in ("self", "cls"):
        parameters = parameters[2:] if parameters[1:2] == ["/"] else parameters[1:]
    arrow = "" if function.name in ("__init__", "__new__") else " -> " + result.strip("'")
    words = [parameter.replace("=", " = ", 1).replace(" ", "\0") for parameter in parameters]
    text = f"{name}({', '.join(words)})" + arrow.replace(" ", "\0")
    return textwrap.fill(text, 96, subsequent_indent="    ").replace("\0", " ")


def prose_of(node: Definition | ast.Module) -> str:
    return escape(ast.get_docstring(node) or "")


def methods_of(node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    """A property's getter stands for its setter too."""
    return {
        member.name: member
        for member in node.body
        if isinstance(member, ast.FunctionDef)
        and not any(ast.unparse(mark).endswith(".setter") for mark in member.decorator_list)
    }


def class_code(name: str, node: ast.ClassDef) -> Iterator[str]:
    """The class's public bases and fields, and how one is made."""
    bases = [text for base in node.bases if not (text := ast.unparse(base)).startswith("_")]
    yield f"class {name}({', '.join(bases)})" if bases else f"class {name}"
    for member in node.body:
        if isinstance(member, ast.AnnAssign) and not ast.unparse(member.target).startswith("_"):
            yield "    " + ast.unparse(member)
    methods = methods_of(node)
    if constructor := methods.get("__init__") or methods.get("__new__"):
        yield "\n" + signature(name, constructor)


def add_function(page: Page, heading: str, name: str, function: ast.FunctionDef) -> None:
    page.add_entry(heading, "python", signature(name, function), prose_of(function))
    if not prose_of(function) and function.name != "__call__":
        page.undocumented.append(f"{page.title}.{heading.split()[-1]}")


def add_class(page: Page, name: str, node: ast.ClassDef) -> None:
    page.add_entry(f"### {name}", "python", "\n".join(class_code(name, node)), prose_of(node))
    if not prose_of(node):
        page.undocumented.append(f"{page.title}.{name}")
    for method, function in methods_of(node).items():
        if method == "__call__":
            add_function(page, f"#### Calling {name}", "self", function)
        elif not method.startswith("_"):
            add_function(page, f"#### {name}.{method}", method, function)


def page_of(package: Package, module: str) -> Page:
    page = Page(f"python/{module}.md", module, "python/plait")
    page.introduce(prose_of(package.tree(module)))
    found = {name: package.find(module, name) for name in package.public_names(module)}
    modules = package.public_modules()
    values = [name for name in found if not found[name] and f"{module}.{name}" not in modules]
    if values:
        page.parts.append(textwrap.fill(f"Values: `{'`, `'.join(values)}`.", 100))
    for name in sorted(found, key=str.casefold):
        match found[name]:
            case ast.ClassDef() as node:
                add_class(page, name, node)
            case ast.FunctionDef() as function:
                add_function(page, "### " + escape(name), name, function)
    return page


def pages(root: Path) -> list[Page]:
    package = Package(root / "python/plait")
    return [page_of(package, module) for module in package.public_modules()]

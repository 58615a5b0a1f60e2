"""What a Python module offers: the names in its `__all__`, and their parameters."""

import inspect
import re
import typing

# The package makes these, and their constructors are its own affair.
MADE_BY_THE_PACKAGE = {"Array", "Call", "Compiled", "DType", "Module"}
MACHINERY = re.compile(r"__(init|new|del|reduce|reduce_ex|getstate|getnewargs_ex)__")


def parameters_of(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def describe_function(name, function):
    yield f"function {name}", parameters_of(function)
    result = inspect.signature(function).return_annotation
    if fields := getattr(result, "_fields", None):
        yield f"result {name}", ", ".join(fields)


def is_written_for(kind, member):
    """Dataclasses and named tuples generate other special methods in each version of Python."""
    code = getattr(inspect.unwrap(member), "__code__", None)
    return code is not None and code.co_filename == inspect.getfile(kind)


def is_in_package(base, kind):
    return base.__module__.partition(".")[0] == kind.__module__.partition(".")[0]


def is_private(kind):
    return kind.__name__.startswith("_") or kind.__module__ == "plait._core"


def members_of(kind, public_bases):
    """Those of a public base are recorded with that."""
    for base in reversed(kind.__mro__):
        if base in public_bases or not is_in_package(base, kind):
            continue
        for name, member in (dict.fromkeys(inspect.get_annotations(base)) | vars(base)).items():
            is_special = name.startswith("__") and not MACHINERY.fullmatch(name)
            if not name.startswith("_") or (is_special and is_written_for(base, member)):
                yield name, member


def describe_class(name, kind):
    is_error = issubclass(kind, Exception)
    bases = [
        base
        for base in kind.__mro__[1:-1]
        if (is_error or is_in_package(base, kind)) and not is_private(base)
    ]
    names = ", ".join(base.__name__ for base in bases)
    yield f"class {name}", f"a kind of {names}" if bases else "defined"
    if not (is_error or typing.is_typeddict(kind) or kind.__name__ in MADE_BY_THE_PACKAGE):
        yield f"function {name}", parameters_of(kind)
    if fields := getattr(kind, "_fields", None):
        yield f"tuple {name}", ", ".join(fields)
    for member_name, member in dict(members_of(kind, bases)).items():
        if inspect.isfunction(member):
            yield from describe_function(f"{name}.{member_name}", member)
        else:
            yield f"attribute {name}.{member_name}", "defined"


def describe_name(name, value):
    if inspect.isclass(value):
        return describe_class(name, value)
    if inspect.isfunction(value):
        return describe_function(name, value)
    return [
        (f"module {name}", "defined")
        if inspect.ismodule(value)
        else (f"constant {name}", repr(value))
    ]


def describe(module):
    """{(module, item): definition}, and the public definitions that `__all__` leaves out."""
    items, faults = {}, []
    for name in sorted(module.__all__):
        value = getattr(module, name)
        items |= {(module.__name__, item): text for item, text in describe_name(name, value)}
    for name, value in vars(module).items():
        is_own = inspect.isfunction(value) or inspect.isclass(value)
        is_own = is_own and value.__module__ == module.__name__
        if is_own and not name.startswith("_") and name not in module.__all__:
            faults.append(f"{module.__name__}.{name} is public, but not in __all__")
    for value in filter(inspect.ismodule, map(vars(module).get, module.__all__)):
        inner_items, inner_faults = describe(value)
        items |= inner_items
        faults += inner_faults
    return items, faults

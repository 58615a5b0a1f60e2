"""Which differences between two interfaces would break a program that was written for the first."""

import ast
import re

# A program compiles these in, but passes nothing of their size to the library.
LIMIT_THAT_MAY_RISE = re.compile(r"macro PLAIT_(FILE|IMAGE|JPEG|NPY|SAFETENSORS)_MAX_\w+")


def fields_of(interface, place, struct):
    """{name: (first byte, end)}"""
    return {
        item.partition(".")[2]: tuple(map(int, re.findall(r"\d+", text)[-2:]))
        for (where, item), text in interface.items()
        if where == place and item.startswith(f"field {struct}.")
    }


def struct_fault(old, new, place, item):
    """New fields must fill exactly the bytes that the struct gains.

    Padding holds whatever was there. So a field in the old padding would be read from an earlier
    program's garbage, and new padding would look to an earlier library like a field that is set.
    """
    before, after = (fields_of(each, place, item.split()[1]) for each in (old, new))
    added = sorted(span for name, span in after.items() if name not in before)
    old_size, new_size = (int(each[place, item].split()[0]) for each in (old, new))
    if not added:
        return old_size != new_size and f"had {old_size} bytes, and has {new_size}"
    if next(iter(before)) != "size":
        return "cannot grow, since it does not begin with `size`"
    starts, ends = zip(*added, strict=True)
    is_filled = (*starts, new_size) == (old_size, *ends)
    return not is_filled and f"must grow from byte {old_size} on, with no padding"


def parse_parameters(text):
    """The positional ones as (name, default, is only positional), the keywords, and the stars."""
    given = ast.parse(f"def function{text}: pass").body[0].args
    ordered = given.posonlyargs + given.args
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults
    positional = [
        (each.arg, default and ast.unparse(default), each in given.posonlyargs)
        for each, default in zip(ordered, defaults, strict=True)
    ]
    keywords = {
        each.arg: default and ast.unparse(default)
        for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
    }
    return positional, keywords, (bool(given.vararg), bool(given.kwarg))


def only_gains_options(old, new):
    old_positional, old_keywords, old_stars = parse_parameters(old)
    positional, keywords, stars = parse_parameters(new)
    later = [default for _, default, _ in positional[len(old_positional) :]]
    named = [default for name, default in keywords.items() if name not in old_keywords]
    # What went to *args or **kwargs before would go to a new parameter now.
    is_captured = (later and stars[0]) or ((later or named) and stars[1])
    is_kept = positional[: len(old_positional)] == old_positional and stars == old_stars
    is_kept = is_kept and old_keywords.items() <= keywords.items()
    return is_kept and None not in later + named and not is_captured


def fault_of(old, new, place, item):
    if (place, item) not in new:
        return "is gone"
    if item.startswith("struct "):
        return struct_fault(old, new, place, item)
    before, after = old[place, item], new[place, item]
    if before == after:
        return None
    if LIMIT_THAT_MAY_RISE.fullmatch(item) and int(after) > int(before):
        return None
    is_python_function = item.startswith("function ") and before.startswith("(")
    if is_python_function and only_gains_options(before, after):
        return None
    return f"was `{before}`, and is `{after}`"


def breaks(old, new):
    faults = {key: fault_of(old, new, *key) for key in old}
    return [f"{place}: {item} {fault}" for (place, item), fault in faults.items() if fault]


def additions(old, new):
    return [f"{key[0]}: {key[1]}: {text}" for key, text in new.items() if old.get(key) != text]

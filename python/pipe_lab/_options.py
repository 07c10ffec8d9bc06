"""Keyword arguments, and how they are spelt on the command line."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

StrPath = str | os.PathLike[str]
Names = str | Sequence[str]


class Selection(TypedDict, total=False):
    """The options of every function."""

    profile: Names | None
    set: Mapping[str, Any] | None
    sweep: Mapping[str, Iterable[Any]] | None
    where: Mapping[str, Any] | None
    cache: StrPath | None


class ResultOptions(Selection, total=False):
    all_runs: bool
    over: Names | None
    sort: Names | None


class RunOptions(Selection, total=False):
    cores: int | None
    keep_going: bool
    force: Names | None
    accept: Names | None
    reports: StrPath | None
    remote: StrPath | None
    executor: Literal["local", "slurm", "htcondor"] | None
    site: StrPath | None
    device: Literal["auto", "cpu", "cuda"] | None


def command_line(
    command: str, positional: Iterable[StrPath], options: Mapping[str, Any]
) -> list[str]:
    """`pipe` itself refuses an option that it does not know."""
    words = [command]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={text}" for text in texts(name, value)]
    return [*words, "--", *(os.fspath(it) for it in positional)]


def texts(option: str, value: Any) -> list[str]:
    """A text for each time that the option is given."""
    if option not in ("set", "sweep", "where"):
        return [label(it) for it in each(value)]
    if not isinstance(value, Mapping):
        raise TypeError(f"`{option}` takes a dict, not {value!r}")
    if option == "set":
        return [f"{name}={override(it)}" for name, it in value.items()]
    lists = {name: each(it) for name, it in value.items()}
    for name, values in lists.items():
        # No `--where` at all would choose every job.
        if not values:
            raise ValueError(f"`{option}` has no values for `{name}`")
    if option == "sweep":
        return [f"{name}={yaml(values)}" for name, values in lists.items()]
    return [f"{name}={label(it)}" for name, values in lists.items() for it in values]


def native(value: Any) -> Any:
    """NumPy's and pandas' values as Python's, and a path as text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def each(value: Any) -> list[Any]:
    value = native(value)
    is_many = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_many else [value]


def label(value: Any) -> str:
    value = native(value)
    return value if isinstance(value, str) else yaml(value)


def override(value: Any) -> str:
    value = native(value)
    # Without the tag, a param that holds text would take a number as text too.
    return f"!replace {yaml(value)}" if isinstance(value, int | float) else yaml(value)


def yaml(value: Any) -> str:
    """YAML on one line, which `pipe` reads back as the same value."""
    match value := native(value):
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case int():
            return str(int(value))
        case float():
            return str(value) if math.isfinite(value) else re.sub("(?=inf|nan)", ".", str(value))
        case str():
            return text(value)
        case Mapping():
            return "{" + ", ".join(f"{yaml(key)}: {yaml(it)}" for key, it in value.items()) + "}"
        case list() | tuple() | range():
            return "[" + ", ".join(map(yaml, value)) + "]"
    raise TypeError(f"a pipeline cannot hold {value!r}, which is a {type(value).__name__}")


def text(value: str) -> str:
    # A plain word goes without quotes, as it shows in the name of the report's folder.
    if re.fullmatch(r"[A-Za-z][\w-]*", value, re.ASCII) and value.lower() not in RESERVED:
        return value
    # `$` would start a reference to a param.
    letters = value.replace("$", "$$")
    safe = (it if it.isprintable() and it not in '"\\' else f"\\U{ord(it):08x}" for it in letters)
    return '"' + "".join(safe) + '"'


RESERVED = ("true", "false", "null", "inf", "infinity", "nan")

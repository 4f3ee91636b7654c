"""Lets commands share a group of options, for which typer has nothing of its own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def option_groups(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Puts each function's parameters in the place of the command's parameter of that name.

    The command gets the function's result there.
    """
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def expanded(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{member: values.pop(member) for member in members[name]})
            command(**values)

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for parameter in members.get(name, {name: own}).values()
        ]
        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return expanded

    return decorate

"""Options that belong together, and reach their command as one argument."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


def stacked(*options: Decorator) -> Decorator:
    """Returns one decorator for several, which are in the order of the help."""

    def decorate(command: Callback) -> Callback:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def bundled(name: str, kind: type) -> Decorator:
    """Passes the dataclass `kind` as `name`, in place of the values that are its fields."""

    def decorate(command: Callback) -> Callback:
        @wraps(command)
        def bundle(**values: Any) -> Any:
            own = {each.name: values.pop(each.name) for each in fields(kind) if each.name in values}
            return command(**values, **{name: kind(**own)})

        return bundle

    return decorate

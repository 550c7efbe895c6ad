"""whyrec: recommendations that come with the rules that caused them.

    model = whyrec.fit("orders.csv")
    model.recommend(["cups"], n=5)
    model.explain("teapot", ["cups"])

Each name is imported on first use, so that a client or a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whyrec.client import AsyncClient, Client, ClientError, ProblemError
    from whyrec.errors import InputError
    from whyrec.library import evaluate, fit, load
    from whyrec.model.model import Model

__all__ = ["AsyncClient", "Client", "ClientError", "InputError", "Model", "ProblemError", "evaluate", "fit", "load"]

_MODULES = {
    **dict.fromkeys(["AsyncClient", "Client", "ClientError", "ProblemError"], "client"),
    **dict.fromkeys(["evaluate", "fit", "load"], "library"),
    "InputError": "errors",
    "Model": "model.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'whyrec' has no attribute {name!r}")
    return getattr(import_module(f"whyrec.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

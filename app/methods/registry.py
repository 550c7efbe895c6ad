"""Every method by name, and a user's choice among them."""

from typing import Any, Literal

from pydantic import Field

from whyrec.methods import papers
from whyrec.methods.blend import BLEND
from whyrec.methods.method import Method, MethodSettings
from whyrec.miners.settings import Settings
from whyrec.validation import unknown, validated

__all__ = ["DEFAULT_METHOD", "METHODS", "Method", "MethodSettings", "Preset", "Recipe", "method_named"]

METHODS = {
    method.name: method for method in (BLEND, papers.AR, papers.SR, papers.IBCF, papers.MOB, papers.LIN, papers.RUDIN)
}
DEFAULT_METHOD = "blend"

Preset = Literal["recall", "f1"]


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]


class Recipe(Settings):
    """What a user chose, and no more: settings that were left alone may adapt to the data at each training."""

    method: str = Field(DEFAULT_METHOD, description=f"One of {', '.join(METHODS)}.")
    preset: Preset = Field("recall", description="`recall` gives fuller lists, and `f1` fewer, surer rules.")
    settings: dict[str, Any] = Field(default_factory=dict, description="Changes to the preset.")

    def resolve(self) -> MethodSettings:
        method = method_named(self.method)
        if self.preset not in method.presets:
            raise unknown(f"{method.name} preset", self.preset, method.presets)
        values = dict(method.presets[self.preset])
        if "min_support" in self.settings and "raise_min_support" in method.settings.model_fields:
            values["raise_min_support"] = False
        return validated(method.settings, values | self.settings, f"{method.name} setting")

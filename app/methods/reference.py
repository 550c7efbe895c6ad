"""A method's settings, for help and for the docs."""

import json

from whyrec.methods.method import Method


def setting_rows(method: Method) -> list[tuple[str, str, str, str]]:
    """Each setting's name, default, value in the f1 preset where that differs, and meaning."""
    f1 = method.presets.get("f1", {})
    return [
        (name, _spelled(field.default), _spelled(f1[name]) if name in f1 else "", field.description or "")
        for name, field in method.settings.model_fields.items()
    ]


def _spelled(value: object) -> str:
    """As `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value)

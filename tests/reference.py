"""Write docs/settings.md from the settings classes: python -m tests.reference"""

from pathlib import Path

from whyrec.config import Config
from whyrec.methods.method import MethodSettings
from whyrec.methods.reference import setting_rows
from whyrec.methods.registry import METHODS

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
_FOR_DATA = ("window", "max_session_length", "exclude_items", "max_rules", "min_antecedent_support")
_FOR_LISTS = ("history", "ranking", "default_rules")


def _table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _code(text):
    return f"`{text}`" if text else ""


def page():
    variables = [
        (
            f"`WHYREC_{name.upper()}`",
            "" if field.default_factory or field.default is None else f"`{field.default}`",
            field.description,
        )
        for name, field in Config.model_fields.items()
    ]
    rows = {name: {row[0]: row for row in setting_rows(method)} for name, method in METHODS.items()}
    shared = [(_code(key), _code(rows["ar"][key][1]), rows["ar"][key][3]) for key in _FOR_DATA]
    assert all(settings[key] == rows["ar"][key] for settings in rows.values() for key in _FOR_DATA)
    parts = [
        "# Settings",
        "`python -m tests.reference` writes this page from the settings classes. For the options of files, see "
        "[files](files.md), and for those of protocols, [evaluation](evaluation.md).",
        "## Environment",
        _table(["variable", "default", "meaning"], variables),
        "## Every method",
        "Change a setting with `--set KEY=VALUE`, or in a job's `settings`. `whyrec methods NAME` lists a method's.",
        _table(["setting", "default", "meaning"], shared),
        "Three settings say how rules become a list. They combine freely with any method.",
        _table(
            ["setting", "meaning"], [(_code(key), MethodSettings.model_fields[key].description) for key in _FOR_LISTS]
        ),
        _table(
            ["method", *map(_code, _FOR_LISTS)],
            [(_code(name), *(_code(rows[name][key][1]) for key in _FOR_LISTS)) for name in rows],
        ),
    ]
    for name, settings in rows.items():
        own = [(*map(_code, row[:3]), row[3]) for key, row in settings.items() if key not in _FOR_DATA + _FOR_LISTS]
        parts += [f"## `{name}`", METHODS[name].summary, _table(["setting", "default", "`f1` preset", "meaning"], own)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())

"""`whyrec methods`."""

from typing import Annotated

import typer

from whyrec.cli.options import Json
from whyrec.cli.output import report, table

commands = typer.Typer()


@commands.command()
def methods(name: Annotated[str | None, typer.Argument(help="A method.")] = None, as_json: Json = False) -> None:
    """List the methods, or one method's settings."""
    from whyrec.methods.reference import setting_rows
    from whyrec.methods.registry import DEFAULT_METHOD, METHODS, method_named

    if name is None:
        summaries = {method.name: method.summary for method in METHODS.values()}
        lines = [*table(["method", "what it recommends"], summaries.items()), f"The default is {DEFAULT_METHOD}."]
        report({"methods": summaries, "default": DEFAULT_METHOD}, as_json, lines)
    else:
        method = method_named(name)
        result = {"method": name, "schema": method.settings.model_json_schema(), "presets": method.presets}
        report(result, as_json, table(["setting", "default", "f1 preset", "meaning"], setting_rows(method)))

"""`whyrec rules`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from whyrec.cli.options import Json, Model, Version
from whyrec.cli.output import report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import NotFound
from whyrec.model.browsing.query import Conditions, Kind, Measure, RuleQuery, Side
from whyrec.validation import validated

commands = typer.Typer()


def _option(field: str, *flags: str) -> Any:
    return typer.Option(*flags, help=RuleQuery.model_fields[field].description)


@commands.command()
def rules(
    context: typer.Context,
    item: Annotated[str | None, _option("item")] = None,
    search: Annotated[str, _option("search")] = "",
    side: Annotated[Side, _option("side")] = "either",
    kind: Annotated[Kind, _option("kind")] = "any",
    event: Annotated[str | None, _option("event")] = None,
    conditions: Annotated[Conditions, _option("conditions")] = "any",
    min_support: Annotated[int, _option("min_support")] = 0,
    min_confidence: Annotated[float, _option("min_confidence")] = 0.0,
    min_lift: Annotated[float, _option("min_lift")] = 0.0,
    sort: Annotated[Measure, _option("sort")] = "support",
    ascending: Annotated[bool, _option("ascending", "--ascending")] = False,
    n: Annotated[int, typer.Option("-n", "--limit", min=1, max=100_000, help="How many rules to print.")] = 20,
    output: Annotated[
        Path | None, typer.Option(help="Write every matching rule, by antecedent, to a .csv, .jsonl or .parquet file.")
    ] = None,
    model: Model = "default",
    version: Version = None,
    as_json: Json = False,
) -> None:
    """Show a model's rules, search them, or export them."""
    query = validated(RuleQuery, {name: context.params[name] for name in RuleQuery.model_fields})

    from whyrec.ingest.export import write_table
    from whyrec.model.browsing.names import NamedIndex
    from whyrec.model.browsing.pages import page
    from whyrec.model.browsing.rows import export
    from whyrec.store import catalogs, items, versions

    with opened_store() as store:
        chosen = versions.get(store, model, version)
        named = NamedIndex(catalogs.load(store, chosen), items.titles(store, chosen.dataset))
    if item is not None and item not in named.index.codes:
        raise NotFound(f"Version {chosen.number} of {model!r} knows no item {item!r}. --search looks in titles.")
    found = page(named, query, n)
    result: dict[str, Any] = {"model": model, "version": chosen.number, "total": found.total}
    if output:
        write_table(export(named, query), output)
        return report(result | {"output": str(output)}, as_json, [f"Wrote {found.total:,} rules to {output}."])

    def label(item: str) -> str:
        return f"{title} [{item}]" if (title := named.titles.get(item)) else item

    rows = [
        (
            *(rule.rule, rule.support, rule.confidence, rule.lift, rule.score),
            f"{' + '.join(map(label, rule.antecedent))}{rule.qualifier} -> {label(rule.consequent)}",
        )
        for rule in found.rules
    ]
    lines = table(["rule", "support", "confidence", "lift", "score", "antecedent -> consequent"], rows) if rows else []
    count = f"{len(rows):,} of {found.total:,} matching rules, by {sort}, in version {chosen.number} of {model}."
    return report(result | {"rules": found.rules}, as_json, [*lines, count])

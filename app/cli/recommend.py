"""`whyrec recommend` and `whyrec explain`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whyrec.cli.options import Json, Model, Version, with_file_options
from whyrec.cli.output import progress_bar, remark, report, table
from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.model.answers import Answer, FullReason, Verdict
    from whyrec.serving.model import ServedModel
    from whyrec.serving.replica import Replica
    from whyrec.serving.requests import RecommendRequest

commands = typer.Typer()

Length = Annotated[int, typer.Option("-n", help="The length of a list.")]
Fill = Annotated[bool, typer.Option("--fill/--no-fill", help="Complete a short list with popular items.")]
User = Annotated[str | None, typer.Option("--user", help="Put this user's stored history first.")]


@commands.command()
@with_file_options
def recommend(
    file_options: FileOptions,
    items: Annotated[list[str] | None, typer.Argument(help="The history, oldest item first.")] = None,
    n: Length = 10,
    fill: Fill = True,
    user: User = None,
    batch: Annotated[Path | None, typer.Option(help="A log in which each session is a history.")] = None,
    output: Annotated[Path | None, typer.Option(help="For --batch: a .csv, .jsonl or .parquet file.")] = None,
    model: Model = "default",
    version: Version = None,
    as_json: Json = False,
) -> None:
    """Recommend for one history, or for a file of them."""
    if bool(batch) != bool(output) or (batch and (items or user)):
        raise InputError("Give either a history's items, or both --batch HISTORIES and --output FILE.")
    if not batch and file_options != FileOptions():
        raise InputError("File options describe the file of --batch, and there is none.")

    from whyrec.serving import recommending
    from whyrec.serving.requests import RecommendRequest

    asked = {"items": items or (), "user": user, "n": n, "fill": fill, "model": model, "version": version}
    request = validated(RecommendRequest, asked)
    if batch and output:
        return _recommend_batch(request, batch, file_options, output, as_json)
    with _replica() as replica:
        answer = recommending.recommend(replica, request)
        lines = _answer_lines(answer, replica.model(model, version))
    if answer.unknown_items:
        remark(f"The model does not know: {', '.join(answer.unknown_items)}")
    return report(answer.model_dump(exclude_unset=True), as_json, lines)


@commands.command()
def explain(
    item: Annotated[str, typer.Argument(help="The item to explain.")],
    history: Annotated[list[str] | None, typer.Option(help="An item of the history, oldest first. Repeatable.")] = None,
    n: Length = 10,
    fill: Fill = True,
    user: User = None,
    model: Model = "default",
    version: Version = None,
    as_json: Json = False,
) -> None:
    """Say why an item is recommended for a history, or why it is not."""
    from whyrec.serving import recommending
    from whyrec.serving.requests import ExplainRequest

    asked = {"items": history or (), "user": user, "n": n, "fill": fill, "model": model, "version": version}
    request = validated(ExplainRequest, asked | {"item": item})
    with _replica() as replica:
        verdict = recommending.explain(replica, request)
    report(verdict.model_dump(), as_json, _verdict_lines(verdict))


@contextmanager
def _replica() -> Iterator["Replica"]:
    from whyrec.config import Config
    from whyrec.serving.replica import Replica
    from whyrec.store.database import Store

    config = Config()
    with Store.open(config) as store:
        yield Replica(store, config)


def _recommend_batch(
    options: "RecommendRequest", batch: Path, file_options: FileOptions, output: Path, as_json: bool
) -> None:
    from whyrec.ingest.export import check_output, write_table
    from whyrec.ingest.reader import read_histories
    from whyrec.model.batches import list_rows
    from whyrec.rfer.retrieval import Histories

    check_output(output)
    if output.exists() and batch.exists() and output.samefile(batch):
        raise InputError(f"--output would overwrite the histories in {batch}. Choose another file.")
    with _replica() as replica, progress_bar() as progress:
        served = replica.model(options.model, options.version)
        log = read_histories(batch, file_options)
        histories = Histories.of_log(served.index, log)
        map_shards = replica.config.map_shards()
        rows = list_rows(
            served.retriever(options, served.inventory.mask(), not options.fill, options.fill, False),
            log.session.ids,
            histories,
            options.n,
            map_shards,
            progress,
        )
        write_table(rows, output)
    count, unknown = len(log.session.ids), sum(item not in served.index.codes for item in log.item.ids.to_pylist())
    result = {"model": served.name, "version": served.version, "histories": count, "unknown_items": unknown}
    lines = [f"Wrote the lists for {count:,} histories to {output}."]
    if unknown:
        lines.append(f"The model does not know {unknown:,} of their {len(log.item.ids):,} items.")
    report(result | {"output": str(output)}, as_json, lines)


def _answer_lines(answer: "Answer", served: "ServedModel") -> list[str]:
    rows = []
    for rank, listed in enumerate(answer.recommendations, 1):
        because = "; ".join(
            f"{' + '.join(map(served.name_of, reason.antecedent))} ({reason.confidence:.0%})"
            for reason in listed.because
            if reason.antecedent
        )
        rows.append((rank, listed.item, listed.title, listed.score, because or listed.source))
    if not rows:
        return ["There is nothing to recommend for this history."]
    return table(["rank", "item", "title", "score", "because (confidence)"], rows)


def _verdict_lines(verdict: "Verdict") -> list[str]:
    def rule_lines(heading: str, reasons: list["FullReason"]) -> list[str]:
        rows = [(reason.rule, reason.ignored or reason.contribution, reason.lift, reason.text) for reason in reasons]
        return ["", *table(["rule", heading, "lift", "counts"], rows)] if rows else []

    place = f", rank {verdict.rank:,}, score {verdict.score:.4g}" if verdict.rank else ""
    return [
        f"{verdict.item}: {verdict.status}{place}",
        verdict.text,
        *rule_lines("contribution", verdict.because),
        *rule_lines("not counted", verdict.other_rules),
    ]

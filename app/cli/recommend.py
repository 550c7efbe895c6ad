"""`whyrec recommend` and `whyrec explain`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whyrec.cli.list_options import with_list_options
from whyrec.cli.options import Json, with_file_options
from whyrec.cli.output import progress_bar, remark, report, table
from whyrec.cli.stored import opened_store
from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions
from whyrec.validation import validated

if TYPE_CHECKING:
    from whyrec.model.answers import Answer, FullReason, Reason, Verdict
    from whyrec.model.model import Model
    from whyrec.serving.replica import Replica
    from whyrec.serving.requests import RecommendRequest

commands = typer.Typer()

_MOST_INTERPRETED_RULES = 20_000


@commands.command()
@with_file_options
@with_list_options
def recommend(
    file_options: FileOptions,
    list_options: dict[str, Any],
    items: Annotated[list[str] | None, typer.Argument(help="The history, oldest item first.")] = None,
    batch: Annotated[Path | None, typer.Option(help="A log in which each session is a history.")] = None,
    all_users: Annotated[bool, typer.Option("--all-users", help="A list for each stored user.")] = False,
    output: Annotated[
        Path | None, typer.Option(help="For --batch and --all-users: a .csv, .jsonl or .parquet file.")
    ] = None,
    reasons: Annotated[
        bool, typer.Option("--reasons", help="For --batch: add each item's title, source and reason.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Recommend for one history, for a file of them, or for all users."""
    is_for_one = bool(items) or "user" in list_options or "session" in list_options
    if bool(batch) + all_users + is_for_one > 1 or bool(batch or all_users) != bool(output):
        raise InputError("Give either a history's items, or --output FILE with --batch HISTORIES or --all-users.")
    if not batch and file_options != FileOptions():
        raise InputError("File options describe the file of --batch, and there is none.")

    from whyrec.serving import recommending
    from whyrec.serving.requests import RecommendRequest

    request = validated(RecommendRequest, list_options | {"items": items or ()})
    if batch and output:
        return _write_lists(request, batch, file_options, output, reasons, as_json)
    if output:
        return _write_mailing(request, output, as_json)
    with _replica() as replica:
        request = replica.placed(request)
        model = replica.model(request.model, request.version)
        with _for_one_question(model):
            answer = recommending.recommend(replica, request)
    lines = _answer_lines(answer, model, request)
    if answer.unknown_items:
        remark(f"The model does not know: {', '.join(answer.unknown_items)}")
    return report(answer.model_dump(exclude_unset=True), as_json, lines)


@commands.command()
@with_list_options
def explain(
    list_options: dict[str, Any],
    item: Annotated[str, typer.Argument(help="The item to explain.")],
    history: Annotated[list[str] | None, typer.Option(help="An item of the history, oldest first. Repeatable.")] = None,
    as_json: Json = False,
) -> None:
    """Say why an item is recommended for a history, or why it is not."""
    from whyrec.serving import recommending
    from whyrec.serving.requests import ExplainRequest

    request = validated(ExplainRequest, list_options | {"items": history or (), "item": item})
    with _replica() as replica:
        placed = replica.placed(request)
        with _for_one_question(replica.model(placed.model, placed.version)):
            verdict = recommending.explain(replica, request)
    report(verdict.model_dump(), as_json, _verdict_lines(verdict))


@contextmanager
def _replica() -> Iterator["Replica"]:
    from whyrec.serving.replica import Replica

    with opened_store() as store:
        yield Replica(store, store.config)


def _for_one_question(model: "Model") -> AbstractContextManager[None]:
    """On a small catalog, plain Python has answered before numba would have loaded."""
    from whyrec.miners.kernels.jit import interpreted

    return interpreted(model.index.rule_count <= _MOST_INTERPRETED_RULES)


def _write_lists(
    request: "RecommendRequest", log: Path, reading: FileOptions, output: Path, reasons: bool, as_json: bool
) -> None:
    """For the sessions of a log."""
    from whyrec.ingest.export import check_output, write_table
    from whyrec.ingest.reader import read_histories
    from whyrec.model.batches import NamedHistories, list_rows
    from whyrec.serving.recommending import context_of

    check_output(output)
    if output.exists() and log.exists() and output.samefile(log):
        raise InputError(f"--output would overwrite the histories in {log}. Choose another file.")
    with _replica() as replica, progress_bar() as progress:
        request = replica.placed(request)
        model, _, live = context_of(replica, request)
        histories = read_histories(log, reading)
        batch, items = NamedHistories.of_log(model, histories), histories.item.ids.to_pylist()
        in_words = reasons or bool(request.fields or request.wording)
        shards = replica.config.map_shards()
        write_table(list_rows(model, request, batch, shards, progress, in_words=in_words, live=live), output)
    count, unknown = len(batch.names), sum(not model.inventory.knows(item) for item in items)
    result = {"model": model.name, "version": model.version, "histories": count, "unknown_items": unknown}
    lines = [f"Wrote the lists for {count:,} histories to {output}."]
    if unknown:
        lines.append(f"The model does not know {unknown:,} of their {len(items):,} items.")
    report(result | {"output": str(output)}, as_json, lines)


def _write_mailing(request: "RecommendRequest", output: Path, as_json: bool) -> None:
    from whyrec.ingest.export import check_output, write_table
    from whyrec.serving.mailings import Mailing

    check_output(output)
    with _replica() as replica, progress_bar() as progress:
        mailing = Mailing(replica, request)
        write_table(mailing.rows(progress), output)
        mailing.count()
    model, count = mailing.model, len(mailing.users) - mailing.held_out
    result = {"model": model.name, "version": model.version, "histories": count, "unknown_items": 0}
    lines = [f"Wrote the lists for {count:,} users to {output}."]
    if mailing.held_out:
        lines.append(f"{mailing.held_out:,} more are in a holdout, and get none.")
    report(result | {"output": str(output)}, as_json, lines)


def _answer_lines(answer: "Answer", model: "Model", request: "RecommendRequest") -> list[str]:
    rows = []
    for rank, listed in enumerate(answer.recommendations, request.offset + 1):
        reasons = [_in_brief(reason, model) for reason in listed.because if reason.kind != "popular"]
        because = [listed.source] * (listed.source != "rule") + reasons
        attributes = (listed.attributes or {}).values()
        rows.append((rank, listed.item, listed.title, *attributes, listed.score, "; ".join(because)))
    if not rows:
        return ["There is nothing to recommend for this history."]
    return table(["rank", "item", "title", *dict.fromkeys(request.fields), "score", "because (confidence)"], rows)


def _in_brief(reason: "Reason", model: "Model") -> str:
    if reason.kind == "boost":
        return f"boost {reason.name}"
    if reason.kind == "live":
        return f"live ({reason.support:,} people)"
    condition = " + ".join(map(model.name_of, reason.antecedent))
    if reason.kind == "again":
        condition = "again"
    elif reason.kind == "attribute":
        value = f"{reason.attribute}={reason.value}"
        condition = f"{condition} -> {value}" if reason.side == "consequent" else f"{value} of {condition}"
    # An `again` rule withholds its counts where too few people had the item.
    notes = [reason.event, "earlier" * reason.earlier, f"{reason.confidence:.0%}" * (reason.support > 0)]
    return f"{condition} ({', '.join(filter(None, notes))})" if any(notes) else condition


def _verdict_lines(verdict: "Verdict") -> list[str]:
    def rule_lines(heading: str, reasons: list["FullReason"]) -> list[str]:
        rows = [(reason.rule, reason.ignored or reason.contribution, reason.lift, reason.text) for reason in reasons]
        return ["", *table(["rule", heading, "lift", "counts"], rows)] if rows else []

    return [
        verdict.heading,
        verdict.text,
        *rule_lines("contribution", verdict.because),
        *rule_lines("not counted", verdict.other_rules),
    ]

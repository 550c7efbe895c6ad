"""A run in numbered plain sentences. The first twelve, and the five of the filter, follow Polatidis et al."""

import json
from collections.abc import Iterator
from typing import Any

from whyrec.evaluation.contenders import Contender
from whyrec.evaluation.run import FilterEffect, Run
from whyrec.evaluation.settings import PROTOCOLS
from whyrec.metrics.definitions import DEFINITIONS, RATINGS_DEFINITIONS

_ORDERS = {
    "time": "A session's items are in the order of their times.",
    "file": "A session's items are in the order of the file.",
    "none": "A session's items have no order, so the seed chooses which are hidden.",
}


def spelled(value: Any) -> str:
    """As `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value)


def figure(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if value >= 1000 or (value > 1 and value % 1 == 0) else f"{value:.4f}"


class _Settings:
    """Knows which of a run's settings have been stated."""

    def __init__(self, run: Run) -> None:
        self.values, self.unstated = run.settings, dict.fromkeys(run.settings)

    def __call__(self, *names: str) -> str:
        for name in names:
            self.unstated.pop(name, None)
        return ", ".join(f"{name} = {spelled(self.values[name])}" for name in names)

    def __getitem__(self, name: str) -> Any:
        return self.values[name]


def account(run: Run, method: Contender) -> list[str]:
    stated = _Settings(run)
    sentences = [
        "`whyrec evaluate --set KEY=VALUE` changes the settings below, and `whyrec replay` repeats the run.",
        _data(run),
        *_minimums(run, stated),
        _users(run, stated),
        *_scale(run, stated),
        _split(run, stated),
        _neighbours(run, stated),
        f"The algorithm is {run.method}. {method.summary}",
        f"The metrics are {', '.join(run.metrics)}, on lists of at most {stated['n']} items ({stated('n')}).",
        f"The results are {'; '.join(_result(run, name) for name in run.metrics)}.",
        *(_filter(run.filter, stated) if run.filter else _no_filter(stated)),
        *_other_settings(run, method, stated),
        *_conventions(run, method),
    ]
    return [f"{number}. {sentence}" for number, sentence in enumerate(sentences, 1)]


def _data(run: Run) -> str:
    data = run.data
    return (
        f"The data is the {data.kind} {data.name}: {data.interactions:,} interactions with {data.items:,} items, in "
        f"{data.sessions:,} sessions of {data.users:,} users. The SHA-256 of its rows is {data.digest}."
    )


def _minimums(run: Run, stated: _Settings) -> Iterator[str]:
    unit = "ratings" if run.protocol == "ratings" else "interactions"
    for kind, one in ("user", "A user"), ("item", "An item"):
        if (name := f"min_{kind}_{unit}") in run.settings:
            yield f"{one} counts only with at least {stated[name]} {unit}, repeats left out ({stated(name)})."
        else:
            yield f"There is no minimum number of {unit} for {one.lower()}."


def _users(run: Run, stated: _Settings) -> str:
    which = "a seeded sample of the users" if run.settings.get("sample_users") else "all users"
    sample = f" ({stated('sample_users')})" if "sample_users" in run.settings else ""
    each = "" if run.protocol == "ratings" else " Each session counts as one user."
    return (
        f"The run used {which} who pass the filters{sample}: {run.split.users:,} users, with "
        f"{run.split.interactions:,} interactions and {run.split.items:,} items.{each}"
    )


def _scale(run: Run, stated: _Settings) -> Iterator[str]:
    for end in "lowest", "highest":
        if (name := f"{end}_rating") in run.settings:
            yield f"The {end} rating is {stated[name]:g}, and predictions are clipped to it ({stated(name)})."
        else:
            yield f"There is no {end} rating: every interaction counts alike."


def protocol_sentence(run: Run) -> str:
    return f"The protocol is {run.protocol}{f', because {run.protocol_reason}' if run.protocol_reason else ''}."


def _split(run: Run, stated: _Settings) -> str:
    if run.protocol == "paper":
        part = "a seeded random" if run.data.order == "none" else "the last"
        how = (
            f"training takes {100 - 100 * stated['test_share']:g}% of the users, and of each other user {part} "
            f"{100 * stated['hidden_share']:g}% of the items, at least one, are hidden "
            f"({stated('test_share', 'hidden_share')})"
        )
    elif run.protocol == "time":
        cuts = ", ".join(cut.isoformat() for cut in run.split.cuts)
        how = (
            f"training takes all before each of the cut-offs {cuts}. A session's history is its items before the "
            f"cut-off, or else its first item, and its other items within {stated['horizon']} are hidden "
            f"({stated('cuts', 'horizon')})"
        )
        if run.settings.get("steps", 1) > 1:
            how += f". The horizon's events reach the live counts in steps ({stated('steps')})"
    elif run.protocol in ("next-order", "next-item"):
        share = f"{100 * stated['test_share']:g}%"
        if run.split.cuts:
            training = f"all before {run.split.cuts[0].isoformat()}, which leaves the last {share} of the rows"
        elif run.protocol == "next-order":
            training = f"all but the last {share} of the file's rows"
        else:
            training = f"all but a seeded random {share} of the sessions"
        hidden = (
            "Of each returning user, the first later order is hidden; its purchases alone, if the log marks them"
            if run.protocol == "next-order"
            else "Of each other session, the last event is hidden"
        )
        how = (
            f"training takes {training} ({stated('test_share')}). {hidden}. The history holds "
            f"{run.split.repeat_share:.1%} of the hidden items"
        )
    elif stated["folds"] > 1:
        how = f"there is a {stated['folds']}-fold cross-validation over each user's ratings ({stated('folds')})"
    else:
        share = 100 * stated["test_share"]
        how = f"of each user's ratings {100 - share:g}% train and {share:g}% test ({stated('folds', 'test_share')})"
    return (
        f"{protocol_sentence(run)} Under it, {how}. That gives {run.split.test_users:,} tests of a user and "
        f"{run.split.hidden_items:,} hidden items, of which training never saw {run.split.unseen_share:.1%}."
    )


def _neighbours(run: Run, stated: _Settings) -> str:
    if "neighbours" in run.settings:
        return f"The number of nearest neighbours is {stated['neighbours']} ({stated('neighbours')})."
    return "The algorithm uses no neighbouring users."


def _result(run: Run, name: str) -> str:
    interval = f" (95%: {' to '.join(map(figure, run.intervals[name]))})" if name in run.intervals else ""
    return f"{name} {figure(run.metrics[name])}{interval}"


def _filter(effect: FilterEffect, stated: _Settings) -> list[str]:
    before, after = effect.before, effect.after
    combined = "sum" if stated["filter_relativity"] == "sum" else "mean"
    return [
        f"The fuzzy filter considered the first {before.users:,} users of the data ({stated('filter_users')}).",
        f"Each point between two users' ratings of an item takes {stated['filter_penalty']:g} from the highest rating "
        f"({stated('filter_penalty')}).",
        f"Two users' matching degree is the {combined} of that over common items ({stated('filter_relativity')}).",
        f"High rises from 0 at a degree of {effect.low:.4g} to 1 at {effect.high:.4g}, and is averaged over all other "
        f"users ({stated('filter_norm')}).",
        f"A user is kept whose average reaches {stated['filter_threshold']:g} ({stated('filter_threshold')}).",
        f"The filter kept {after.users:,} users. Their ratings number {after.ratings_per_user:.1f} each, against "
        f"{before.ratings_per_user:.1f} before; the items that they rated have a mean support of "
        f"{after.average_popularity:.1f}, against {before.average_popularity:.1f}, a long-tail share of "
        f"{after.long_tail_share:.3f}, against {before.long_tail_share:.3f}, and a diversity of "
        f"{figure(after.diversity)}, against {figure(before.diversity)}.",
    ]


def _no_filter(stated: _Settings) -> list[str]:
    unused = stated("filter_penalty", "filter_relativity", "filter_norm", "filter_threshold")
    return [f"The fuzzy filter is off ({stated('filter_users')}), so its other settings did nothing ({unused})."]


def _other_settings(run: Run, method: Contender, stated: _Settings) -> Iterator[str]:
    own = type(method.settings).model_fields
    fields = own | PROTOCOLS[run.protocol].model_fields | {f"{run.method}.{name}": own[name] for name in own}
    for name in list(stated.unstated):
        yield f"The run used {stated(name)}. {fields[name].description}"
    for name, value in run.asked_settings.items():
        yield f"Training changed {name} from {spelled(value)} to {spelled(stated[name])}, to suit the data."
    if run.tuning:
        best = ", ".join(f"{name} = {spelled(value)}" for name, value in run.tuning.best.items())
        yield (
            f"Of {len(run.tuning.trials)} points of a grid, {best} had the best {run.tuning.metric} on a validation "
            "split, which the same protocol made of the training data alone."
        )


def _conventions(run: Run, method: Contender) -> Iterator[str]:
    if run.data.file_options:
        options = ", ".join(f"{name} = {spelled(value)}" for name, value in run.data.file_options.items())
        yield f"The file was read with {options}."
    if run.lists_digest:
        yield f"The SHA-256 of the lists is {run.lists_digest}."
    kept = "last rating" if run.protocol == "ratings" else "first occurrence"
    if run.split.repeat_share is None:
        yield f"{_ORDERS[run.data.order]} Of a repeated item, the {kept} counts."
    else:
        yield "A history keeps its repeats, with their types and times. A hidden item counts once."
    if run.protocol == "ratings":
        yield "Both minimums were applied until nothing more dropped."
    yield f"Scores are rounded to float32, and ties {method.tie_rule}. Ids compare as text."
    yield "A list that the method leaves short is not filled with popular items."
    yield (
        "Means run over all test users, an empty list scoring 0, but for figures that a user's list or hidden items "
        "leave undefined. Intervals are Student's, over users."
    )
    definitions = RATINGS_DEFINITIONS if run.protocol == "ratings" else DEFINITIONS
    for name in run.metrics:
        yield f"The metric {name} is {definitions[name]}."
    if digest := run.data.categories_digest:
        yield f"Calibration goes by the items' categories, whose SHA-256 is {digest}."
    else:
        yield "The items have no categories, so calibration goes by popular and long-tail."
    if digest := run.data.details_digest:
        yield f"Methods were given the items' details, whose SHA-256 is {digest}. Every item counts as available."
    yield f"The versions are {', '.join(f'{name} {number}' for name, number in run.versions.items())}."

"""Several methods on one split, from a plan to finished runs."""

import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from importlib.metadata import version
from secrets import token_hex
from typing import Any, NamedTuple

import pyarrow as pa

from whyrec.errors import InputError
from whyrec.evaluation import exports, tuning
from whyrec.evaluation.account import account
from whyrec.evaluation.conclusion import conclusion
from whyrec.evaluation.contenders import Contender, RuleMethod
from whyrec.evaluation.diff import RunResult, paired_tests
from whyrec.evaluation.given_lists import GivenLists
from whyrec.evaluation.plan import Entry, Plan
from whyrec.evaluation.protocols import split_log, validation_split
from whyrec.evaluation.run import CurvePoint, Evaluation, Refusal, Run, SplitSummary, Tuning
from whyrec.evaluation.scorecard import Scorecard
from whyrec.evaluation.source import Data
from whyrec.evaluation.split import Split
from whyrec.metrics.ragged import Ragged
from whyrec.miners.shards import MapShards
from whyrec.progress import Progress, silent


class Outcome(NamedTuple):
    results: list[RunResult]
    refused: list[Refusal]

    def evaluation(self) -> Evaluation:
        return Evaluation(
            conclusion=conclusion(self.results), runs=[result.run for result in self.results], refused=self.refused
        )


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("whyrec", "numpy", "numba")} | {"python": platform.python_version()}


@dataclass(frozen=True)
class Bench:
    """`keep_lists` is given the rows of `exports.list_rows` for each fold of each method that finishes."""

    data: Data
    plan: Plan
    map_shards: MapShards
    progress: Progress = silent
    keep_lists: Callable[[Iterable[pa.Table]], None] | None = None

    @cached_property
    def split(self) -> Split:
        return split_log(self.data.log, self.plan.settings, self._stage("splitting")).with_details(self.data.details)

    def evaluate(self, given: Iterable[GivenLists] = ()) -> Outcome:
        """A method that refuses the data is left out, unless all do."""
        results, refused = [], list(self.plan.refused)
        summary = self.split.summary()
        for entry in [*self.plan.entries, *(Entry(lists, []) for lists in given)]:
            try:
                results.append(self._result(entry, summary))
            except InputError as error:
                refused.append(Refusal(method=entry.contender.name, reason=str(error)))
        if not results:
            raise InputError(" ".join(f"{each.method} was refused: {each.reason}" for each in refused))
        return Outcome([_compared(result, results) for result in results], refused)

    def _stage(self, name: str) -> MapShards:
        self.progress(name, 0.0)
        return replace(self.map_shards, progress=partial(self.progress, name))

    @cached_property
    def _validation(self) -> Split:
        return validation_split(self.split).with_details(self.data.details)

    def _categories(self, split: Split) -> Ragged | None:
        return self.data.categories_of(split.log.item.ids)

    def _chosen(self, entry: Entry) -> tuple[Contender, Tuning | None]:
        if not entry.trials:
            return entry.contender, None
        map_shards = self._stage(f"tuning {entry.contender.name}")
        return tuning.tune(entry, self._validation, self.plan.metric, self._categories(self._validation), map_shards)

    def _curve(self, method: Contender, is_tuned: bool) -> list[CurvePoint]:
        if isinstance(method, RuleMethod) and (self.plan.curve or (is_tuned and tuning.can_restrict(method))):
            split = self._validation if is_tuned else self.split
            return tuning.curve(method, split, self._stage(f"tracing the curve of {method.name}"))
        return []

    def _result(self, entry: Entry, summary: SplitSummary) -> RunResult:
        method, tuned = self._chosen(entry)
        folds, map_shards = self.split.folds, self._stage(f"evaluating {method.name}")
        card, rows = Scorecard(map_shards, self._categories(self.split)), []
        answers = method.answers(folds, map_shards, with_ranking=self.plan.protocol in ("paper", "time"))
        for number, fold in enumerate(folds, 1):
            answer = next(answers)
            card.add(fold, answer)
            if self.keep_lists:
                rows.append(exports.list_rows(method.name, number, fold, answer))
            del answer  # its index must go before the next is built
        estimates, asked = card.estimates(), method.settings.model_dump(mode="json")
        run = Run(
            id=token_hex(6),
            created_at=datetime.now(UTC),
            method=method.name,
            protocol=self.plan.protocol,
            protocol_reason=self.plan.reason,
            settings=self._flat(method.name, asked | card.adjusted_settings),
            asked_settings={name: asked[name] for name in card.adjusted_settings},
            lists_digest=method.digest if isinstance(method, GivenLists) else None,
            data=self.data.source,
            split=summary,
            filter=self.split.filter,
            metrics=card.metrics(estimates),
            intervals={name: estimate.interval() for name, estimate in estimates.items()},
            flows=card.flows(),
            curve=self._curve(method, tuned is not None),
            tuning=tuned,
            seconds=dict(card.seconds),
            versions=versions(),
        )
        if self.keep_lists:
            self.keep_lists(rows)
        deviations = {name: estimate.deviations for name, estimate in estimates.items()}
        return RunResult(run.model_copy(update={"explanations": account(run, method)}), deviations)

    def _flat(self, method: str, own: dict[str, Any]) -> dict[str, Any]:
        """A method's setting that has the name of one of the protocol's is written METHOD.KEY."""
        shared = self.split.settings.model_dump(mode="json")
        return shared | {f"{method}.{name}" if name in shared else name: value for name, value in own.items()}


def _compared(result: RunResult, results: list[RunResult]) -> RunResult:
    tests = [test for other in results if other is not result for test in paired_tests(result, other)]
    return result._replace(run=result.run.model_copy(update={"paired_tests": tests}))

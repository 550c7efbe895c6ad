"""The one object that gives whole answers. The service, the command line, the dashboard and the library all call it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.errors import InputError, NotFound
from whyrec.ingest.options import in_keywords, split_keywords
from whyrec.ingest.report import Report
from whyrec.miners.shards import MapShards
from whyrec.model import files
from whyrec.model.answers import Answer, Verdict
from whyrec.model.batches import NamedHistories, list_rows
from whyrec.model.browsing import rows as rule_rows
from whyrec.model.browsing.names import NamedIndex
from whyrec.model.browsing.query import RuleQuery
from whyrec.model.candidates import Candidates
from whyrec.model.explanation import Inquiry
from whyrec.model.filters import among_bought
from whyrec.model.history import History
from whyrec.model.inventory import Stock
from whyrec.model.live import NO_LIVE, LiveCounts
from whyrec.model.ranker import Ranker
from whyrec.model.recommendations import answer_fields
from whyrec.model.requests import ListRequest
from whyrec.model.slots import Slot
from whyrec.model.users import UserLog
from whyrec.rfer.index import Index
from whyrec.rfer.strategy import Strategy
from whyrec.validation import validated


class Model(Ranker):
    """An index and its strategy, with item details and blocks. It is safe to share between threads."""

    def __init__(
        self,
        index: Index,
        strategy: Strategy,
        stock: Stock | None = None,
        training: files.Training | None = None,
        users: UserLog | None = None,
        name: str = "default",
        version: int = 1,
    ) -> None:
        excluded_items = training.settings.get("exclude_items", ()) if training else ()
        super().__init__(index, strategy, stock or Stock(), excluded_items, name, version)
        self.training, self.users = training, users
        self.report: Report | None = None  # of the data that `fit` read
        self._named = -1, NamedIndex(index, {})

    def __repr__(self) -> str:
        index, method = self.index, f"{self.training.method}, " if self.training else ""
        counts = f"{index.rule_count:,} rules on {len(index.vocabulary):,} items"
        return f"<whyrec.Model: {method}{counts}, from {index.session_count:,} {index.wording.unit}>"

    def recommend(self, items: Iterable[str | int] = (), **options: Any) -> Answer:
        """The list for a history, oldest item first. The options are those of `POST /recommend`."""
        request = _request(items, options)
        return Answer.model_validate(self.answer(request, self.slots(request, self._history(request))))

    def explain(self, item: str | int, items: Iterable[str | int] = (), **options: Any) -> Verdict:
        """Why an item is in the list that `recommend` gives for these arguments, or why it is not."""
        request = _request(items, options)
        return self.verdict(_ids(item)[0], request, self._history(request))

    def recommend_many(
        self, histories: Any = None, *, users: Iterable[str | int] | None = None, **options: Any
    ) -> pa.Table:
        """A row for each place of each list.

        `histories` is a list of lists of items, a mapping from names to such lists, or a log as `fit` takes it, in
        which each session is a history. `users` names users of the training data instead.
        """
        reading, options = split_keywords(options)
        request = _request(options.pop("items", ()), options)
        if (histories is None) == (users is None) or request.user is not None:
            raise InputError("Give either histories or users.")
        if users is not None:
            names = _ids(users)
            batch = NamedHistories.of_users(names, map(self._users().history, names))
        elif isinstance(histories, Mapping):
            batch = NamedHistories.of_lists(self, _ids(histories), [*map(_ids, histories.values())])
        elif isinstance(histories, list | tuple | Iterator):
            lists = [*map(_ids, histories)]
            batch = NamedHistories.of_lists(self, _ids(range(len(lists))), lists)
        else:
            from whyrec.ingest.reader import read_histories

            with in_keywords():
                batch = NamedHistories.of_log(self, read_histories(histories, reading))
        return list_rows(self, request, batch, MapShards()).read_all()

    def rules(self, item: str | int | None = None, *, limit: int | None = None, **query: Any) -> pa.Table:
        """The rules that hold an item, or all. The keywords are the parameters of `GET /models/{name}/rules`."""
        asked = validated(RuleQuery, query | {"item": None if item is None else _ids(item)[0]}, "option")
        if asked.item is not None and asked.item not in self.index.codes:
            raise NotFound(f"The model knows no item {asked.item!r}. search= looks in titles.")
        if limit is not None and limit < 0:
            raise InputError("limit: Input should be at least 0.")
        table = rule_rows.export(self.named, asked).read_all()
        order = pc.sort_indices(table, [(asked.sort, "ascending" if asked.ascending else "descending")])
        return table.take(order[:limit])

    def save(self, path: str | PathLike[str], *, histories: bool = False) -> None:
        """Write one file, for `whyrec.load` or `whyrec models import`. It holds users' histories only if asked."""
        saved = files.SavedModel(
            name=self.name,
            version=self.version,
            strategy=Strategy(**self.strategy.model_dump(include=set(Strategy.model_fields))),
            training=self.training,
            items=list(self.stock.details.values()),
            blocks=list(self.blocks.all),
        )
        files.write(Path(path), saved, self.index, self._users().log if histories else None)

    def _users(self) -> UserLog:
        if self.users is None:
            raise InputError("This model holds no users' histories. Give items, or save it with histories=True.")
        return self.users

    def _history(self, request: ListRequest) -> History:
        return (History() if request.user is None else self._users().history(request.user)).then(request.in_hand)

    @property
    def named(self) -> NamedIndex:
        """What rule queries work on. It is kept until a title changes, as searching needs them all in lower case."""
        if self._named[0] != self.stock.title_changes:
            self._named = self.stock.title_changes, NamedIndex(self.index, self.stock.titles)
        return self._named[1]

    def slots(self, request: ListRequest, history: History, live: LiveCounts = NO_LIVE) -> list[Slot]:
        """The list, from rank 1 to the end of the page."""
        return Candidates(self, request, history, None, live).slots()

    def verdict(self, item: str, request: ListRequest, history: History, live: LiveCounts = NO_LIVE) -> Verdict:
        inquiry = Inquiry(self, among_bought(request, history), history, item, live)
        return inquiry.verdict(self.slots(request, history, live))

    def answer(self, request: ListRequest, slots: Sequence[Slot]) -> dict[str, Any]:
        """The fields of an `Answer`."""
        return answer_fields(self, [request], [slots])[0]


def _ids(values: Any) -> list[str]:
    """Ids as text, from one id or from any collection of them: a list, an array or a column of a frame."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_pylist()
    ids = [values] if isinstance(values, str | bytes) or not isinstance(values, Iterable) else list(values)
    for one in ids:
        if not isinstance(one, str | int | np.integer) or isinstance(one, bool):
            raise InputError(f"An id is text or a whole number, and not {type(one).__name__}.")
    return [*map(str, ids)]


def _request(items: Any, options: Mapping[str, Any]) -> ListRequest:
    given = {name: value for name, value in options.items() if value is not None}
    given |= {name: _ids(given[name]) for name in ("exclude", "only", "categories", "fields") if name in given}
    given |= {name: _ids([given[name]])[0] for name in ("user", "anchor") if name in given}
    return validated(ListRequest, {"items": _ids(items), **given}, "option")

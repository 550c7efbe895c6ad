"""A list for each stored user, as table rows. In an experiment, each gets the list of their arm."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa

from whyrec.errors import Unavailable
from whyrec.model.batches import NamedHistories, list_rows
from whyrec.model.history import History
from whyrec.progress import Progress
from whyrec.serving.recommending import context_of
from whyrec.serving.replica import Replica
from whyrec.serving.requests import RecommendRequest
from whyrec.serving.users import Visitor

_USERS_AT_ONCE = 500


class Mailing:
    def __init__(self, replica: Replica, request: RecommendRequest) -> None:
        self._replica, self._request = replica, request
        placed = replica.placed(request)
        self.model = replica.model(placed.model, placed.version)
        self.users = replica.users.everyone(replica.snapshot.datasets[self.model.dataset])
        self._has_arms = placed.arm is not None
        self._by_arm: dict[str | None, list[str]] = defaultdict(list) if self._has_arms else {None: self.users}
        for user in self.users if self._has_arms else ():
            self._by_arm[self._placed(user, counted=False).arm].append(user)
        self.held_out = sum(len(users) for arm, users in self._by_arm.items() if self._is_holdout(arm))

    def _placed(self, user: str, counted: bool) -> RecommendRequest:
        return self._replica.placed(self._request.model_copy(update={"user": user}), counted)

    def _of_arm(self, arm: str | None) -> RecommendRequest:
        return self._replica.placed(self._request.model_copy(update={"arm": arm}))

    def _is_holdout(self, arm: str | None) -> bool:
        return self._replica.placements.is_holdout(self._replica.snapshot, self._of_arm(arm))

    def rows(self, progress: Progress) -> pa.RecordBatchReader:
        """Arms may differ in their columns, so each has those of all."""
        shown = {arm: users for arm, users in self._by_arm.items() if not self._is_holdout(arm)} or {None: []}
        readers = {arm: self._rows(self._of_arm(arm), users, progress) for arm, users in shown.items()}
        if not self._has_arms:
            return readers[None]
        schema = pa.unify_schemas([reader.schema for reader in readers.values()], promote_options="permissive")

        def batches() -> Iterator[pa.RecordBatch]:
            for arm, reader in readers.items():
                for batch in reader:
                    tables = [schema.empty_table(), pa.table(batch)]
                    rows = pa.concat_tables(tables, promote_options="permissive")
                    yield from rows.append_column("arm", pa.repeat(arm, len(rows))).to_batches()

        return pa.RecordBatchReader.from_batches(schema.append(pa.field("arm", pa.string())), batches())

    def _rows(self, request: RecommendRequest, users: Sequence[str], progress: Progress) -> pa.RecordBatchReader:
        model, _, live = context_of(self._replica, request)
        batch = NamedHistories.of_users(users, self._histories(model.dataset, users))
        return list_rows(model, request, batch, self._replica.config.map_shards(), progress, live=live)

    def _histories(self, dataset: str, users: Sequence[str]) -> Iterator[History]:
        for first in range(0, len(users), _USERS_AT_ONCE):
            for past in self._replica.pasts(dataset, [*map(Visitor, users[first : first + _USERS_AT_ONCE])]):
                if past.is_partial:
                    raise Unavailable("The database is away, so the users' live events would be missing. Try again.")
                yield past.history

    def count(self) -> None:
        """Once the rows are written, their users are in the experiment, and so are those of a holdout."""
        for place, user in enumerate(self.users if self._has_arms else (), 1):
            self._placed(user, counted=True)
            if place % (20 * _USERS_AT_ONCE) == 0 or place == len(self.users):
                self._replica.placements.roster.flush()

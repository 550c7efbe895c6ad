"""Who gets which arm. A hash decides for a newcomer, and from then on the participant's row does."""

import threading
import time
from bisect import bisect
from contextlib import suppress
from hashlib import blake2b
from itertools import accumulate

from whyrec.errors import Unavailable
from whyrec.store import participants
from whyrec.store.database import Store
from whyrec.store.erasures import Subject
from whyrec.store.participants import Participant
from whyrec.store.people import person_of
from whyrec.store.placements import Experiment

_MOST_IN_MEMORY = 200_000

_Key = tuple[str, Subject, str]  # an experiment's id, and a user or a session


def drawn_arm(experiment: Experiment, subject: Subject, id: str) -> str:
    person = id if subject == "user" else person_of(id)
    digest = blake2b(f"{subject}:{person}".encode(), digest_size=6, key=experiment.id.encode()).digest()
    ends = list(accumulate(arm["share"] for arm in experiment.arms))
    name: str = experiment.arms[bisect(ends, int.from_bytes(digest) / 2**48 * ends[-1])]["name"]
    return name


class Roster:
    """The participants that this process has met. It writes them in batches, off the request path."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stored: dict[_Key, str] = {}  # arms that were read from the database, and so are final
        self._waiting: dict[_Key, Participant] = {}
        self._under_way: dict[_Key, Participant] = {}
        self._changing, self._writing = threading.Lock(), threading.Lock()

    def at_hand(self, experiment: Experiment, user: str | None, session: str | None) -> str | None:
        """The arm, if it is known without the database."""
        key: _Key = (experiment.id, "user", user) if user else (experiment.id, "session", session or "")
        if arm := self._stored.get(key):
            return arm
        row = self._waiting.get(key) or self._under_way.get(key)
        return row.arm if row else None

    def arm(self, experiment: Experiment, dataset: str, user: str | None, session: str | None) -> str:
        """While the database is away, the hash decides for all who are not in memory."""
        if arm := self.at_hand(experiment, user, session):
            return arm
        with suppress(Unavailable), self._store.briefly():
            return self._looked_up(experiment, dataset, user, session)
        return self._drawn(experiment, user, session)

    def _drawn(self, experiment: Experiment, user: str | None, session: str | None) -> str:
        return drawn_arm(experiment, "user", user) if user else drawn_arm(experiment, "session", session or "")

    def _looked_up(self, experiment: Experiment, dataset: str, user: str | None, session: str | None) -> str:
        """A user keeps their own arm, or else takes that of a session of theirs, and the other way round."""
        store, of_session = self._store, None
        if session is not None:
            of_session, owner = participants.of_session(store, experiment.id, dataset, session)
            if of_session and user is None:
                return self._remembered((experiment.id, "session", session), of_session)
            of_session, user = of_session or self.at_hand(experiment, None, session), user or owner
        if user is None:
            return self._drawn(experiment, None, session)
        if arm := participants.arm_of_user(store, experiment.id, user):
            return self._remembered((experiment.id, "user", user), arm)
        if arm := self.at_hand(experiment, user, None) or of_session:
            return arm
        sessions = participants.sessions_of_user(store, experiment.id, dataset, user)
        known = (arm or self.at_hand(experiment, None, one) for one, arm in sessions.items())
        if arm := next(filter(None, known), None):
            return arm
        # Another replica may have a row for their session that it has yet to write. That row holds the session's draw.
        if sessions:
            return self._drawn(experiment, None, session if session in sessions else next(iter(sessions)))
        return self._drawn(experiment, user, None)

    def _remembered(self, key: _Key, arm: str) -> str:
        if len(self._stored) >= _MOST_IN_MEMORY:
            self._stored.clear()
        self._stored[key] = arm
        return arm

    def count(self, experiment: Experiment, dataset: str, user: str | None, session: str | None, arm: str) -> None:
        """Note that this person was given a list."""
        since = time.time_ns() // 1000
        with self._changing:
            if user is not None:
                self._note(Participant(experiment.id, "user", user, arm, dataset, None, since, 1))
            if session is not None:
                self._note(Participant(experiment.id, "session", session, arm, dataset, user, since, int(not user)))

    def _note(self, row: Participant) -> None:
        if earlier := self._waiting.get(key := row[:3]):
            self._waiting[key] = earlier._replace(
                lists=earlier.lists + row.lists, user_id=earlier.user_id or row.user_id
            )
        elif len(self._waiting) < _MOST_IN_MEMORY or not self._store.away:
            self._waiting[key] = row

    def flush(self) -> None:
        """Write those counted so far. What fails is kept for the next call."""
        with self._store.holding(self._writing):
            self._write()
            with self._changing:
                self._under_way = self._waiting
                self._waiting = {}
            self._write()

    def _write(self) -> None:
        if self._under_way:
            participants.add(self._store, self._under_way.values())
            self._under_way = {}

"""The users and sessions that an experiment has given an arm. A row's arm never changes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select, update

from whyrec.store import erasures, placements
from whyrec.store.clicks import Click
from whyrec.store.database import Store
from whyrec.store.erasures import Subject
from whyrec.store.placements import Experiment
from whyrec.store.records import in_batches
from whyrec.store.tables import experiments, participants

Identity = tuple[Subject, str]

_ADD_UP = (
    "ON CONFLICT (experiment, subject, id) DO UPDATE SET lists = participants.lists + excluded.lists, "
    "user_id = coalesce(participants.user_id, excluded.user_id)"
)
_OF_SESSION = """
SELECT (SELECT arm FROM participants WHERE experiment = ? AND subject = 'session' AND id = ?),
(SELECT user_id FROM events WHERE session = ? AND dataset = ? AND user_id || '' <> session ORDER BY number DESC LIMIT 1)
"""
_ARM_OF_USER = "SELECT arm FROM participants WHERE experiment = ? AND subject = 'user' AND id = ?"
_SESSIONS_OF_USER = """
SELECT own.session, participants.arm FROM
(SELECT session, dataset, min(number) AS first FROM events WHERE user_id = ? GROUP BY session, dataset) own
LEFT JOIN participants ON experiment = ? AND subject = 'session' AND id = own.session
WHERE own.session IS NOT NULL AND own.dataset IN (?, participants.dataset) ORDER BY coalesce(since, 0), own.first
"""


class Participant(NamedTuple):
    experiment: str
    subject: Subject
    id: str
    arm: str
    dataset: str
    user_id: str | None  # for a session, the user that it was seen with
    since: int  # microseconds since 1970
    lists: int


def of_session(store: Store, experiment: str, dataset: str, session: str) -> tuple[str | None, str | None]:
    """The session's arm, and the user that an event has joined it to."""
    [(arm, user)] = store.fetch(_OF_SESSION, (experiment, session, session, dataset))
    return arm, user


def arm_of_user(store: Store, experiment: str, user: str) -> str | None:
    return next((arm for (arm,) in store.fetch(_ARM_OF_USER, (experiment, user))), None)


def sessions_of_user(store: Store, experiment: str, dataset: str, user: str) -> dict[str, str | None]:
    """The sessions of the user's events, with their arms. Those with one come in the order in which they got it.

    A session that got its arm on a dataset that the model has since left is among them.
    """
    return dict(store.fetch(_SESSIONS_OF_USER, (user, experiment, dataset)))


def add(store: Store, batch: Iterable[Participant]) -> None:
    """Each is new, or adds its lists to its row. Those just erased, and those of sealed experiments, are dropped."""
    rows = sorted(batch, key=lambda row: row[:3])  # in one order, so that two replicas cannot deadlock
    with store.write() as connection:
        store.backend.lock(connection, "events", shared=True)
        unsealed = set(connection.scalars(select(experiments.c.id).where(experiments.c.sealed.is_(None))))
        rows = [row for row in rows if row.experiment in unsealed]
        if erased := erasures.recent(connection):
            rows = [row for row in rows if not erasures.any_among(erased, _fingerprints(store, row), [row.dataset])]
        if rows:
            store.backend.insert_rows(connection, participants, Participant._fields, rows, _ADD_UP)


def _fingerprints(store: Store, row: Participant) -> Iterator[str]:
    yield erasures.fingerprint(store, row.id, row.subject)
    if row.user_id is not None:
        yield erasures.fingerprint(store, row.user_id)


def clicks_by_participant(experiment: Experiment, found: Iterable[Click]) -> Counter[Identity]:
    """Of these clicks, those on the experiment's lists."""
    start, end = experiment.started_at.timestamp(), experiment.ended_at and experiment.ended_at.timestamp()
    return Counter(
        ("user", click.user) if click.user else ("session", click.session or "")
        for click in found
        if click.placement == experiment.placement and start <= click.at and not (end and end <= click.at)
    )


def keep_clicks(connection: Connection, found: Sequence[Click]) -> None:
    """For clicks whose receipts are about to go."""
    named = {click.placement for click in found if click.placement}
    unsealed = experiments.c.placement.in_(named), experiments.c.sealed.is_(None)
    for experiment in sorted(placements.experiments_where(connection, *unsealed), key=lambda one: one.id):
        for (subject, id), count in sorted(clicks_by_participant(experiment, found).items()):
            this = update(participants).filter_by(experiment=experiment.id, subject=subject, id=id)
            connection.execute(this.values(clicks=participants.c.clicks + count))


def erase(connection: Connection, dataset: str | None, user: str | None, sessions: Collection[str]) -> None:
    """In one dataset, or in all. An experiment belongs to every dataset that its models have been on."""
    scope = participants.delete()
    if dataset is not None:
        unsealed = placements.experiments_where(connection, experiments.c.sealed.is_(None))
        own = [one.id for one in unsealed if dataset in placements.datasets_of(connection, one)]
        scope = scope.where((participants.c.dataset == dataset) | participants.c.experiment.in_(own))
    if user is not None:
        is_user = (participants.c.subject == "user") & (participants.c.id == user)
        connection.execute(scope.where(is_user | (participants.c.user_id == user)))
    for some in in_batches(sessions):
        connection.execute(scope.where(participants.c.subject == "session", participants.c.id.in_(some)))

"""What each person in an experiment went on to do. A person is a user with their sessions, or else a session."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, select

from whyrec.durations import MICROSECONDS
from whyrec.store import clicks, erasures, participants, placements, tables
from whyrec.store.participants import Identity
from whyrec.store.people import person_of
from whyrec.store.placements import Experiment
from whyrec.store.receipt_ids import first_id_at
from whyrec.store.tables import events, receipts

_CLOCK_SKEW = 60 * MICROSECONDS  # by which an event's own time may precede the list that came before it
_ORDER_PAUSE = 1_800 * MICROSECONDS
_LINE_PAUSE = 60 * MICROSECONDS  # a backend may report an order's lines one by one


@dataclass(slots=True)
class Person:
    arm: str
    since: int  # their first list, in microseconds since 1970
    lists: int = 0
    clicks: int = 0
    orders: int = 0
    revenue: float = 0.0


@dataclass(slots=True)
class _Account:
    """One person's purchases, in order of time."""

    person: Person
    last: Row[Any] | None = None
    held: dict[str, tuple[float, float]] = field(default_factory=dict)  # item -> its quantity and value

    def buy(self, line: Row[Any]) -> None:
        """An order is the lines of one session without a long pause, or else those without a short one."""
        last, value = self.last, max(line.value or 0.0, 0.0)
        pause = _ORDER_PAUSE if line.session else _LINE_PAUSE
        self.person.orders += last is None or last.session != line.session or line.time - last.time > pause
        quantity, worth = self.held.get(line.item, (0.0, 0.0))
        self.last, self.held[line.item] = line, (quantity + (line.quantity or 1), worth + value)
        self.person.revenue += value

    def give_back(self, line: Row[Any]) -> None:
        """Only what was bought during the experiment can be taken off its revenue."""
        quantity, worth = self.held.get(line.item, (0.0, 0.0))
        if quantity > 0:
            returned = min(abs(line.quantity or quantity), quantity)
            refund = worth * returned / quantity if line.value is None else min(abs(line.value), worth)
            self.held[line.item] = quantity - returned, worth - refund
            self.person.revenue -= refund


def people_of(connection: Connection, experiment: Experiment) -> list[Person]:
    """But for those whose erasure is under way."""
    rows = connection.execute(select(tables.participants).filter_by(experiment=experiment.id)).all()
    datasets = {row.dataset for row in rows} | placements.datasets_of(connection, experiment)
    people = _people(connection, experiment, rows, datasets)
    given = receipts.c.id >= first_id_at(experiment.started_at.timestamp())
    found = clicks.on_receipts(connection, given, receipts.c.placement == experiment.placement)
    for identity, count in participants.clicks_by_participant(experiment, found).items():
        if person := people.get(identity):
            person.clicks += count
    _add_purchases(connection, experiment, people, datasets)
    return list({id(person): person for person in people.values()}.values())


def _people(
    connection: Connection, experiment: Experiment, rows: Iterable[Row[Any]], datasets: set[str]
) -> dict[Identity, Person]:
    """A person is in their user's arm, or else in that of their first session, just as they are served."""
    table = tables.participants
    joined = (
        select(events.c.session, events.c.user_id)
        .join_from(table, events, (events.c.session == table.c.id) & events.c.dataset.in_(datasets))
        .where(table.c.experiment == experiment.id, table.c.subject == "session", table.c.user_id.is_(None))
        .where(events.c.user_id.concat("") != events.c.session)
    )
    owners = dict(connection.execute(joined.order_by(events.c.number.desc())).all())
    hidden = {dataset: erasures.hidden(connection, dataset) for dataset in datasets}
    people: dict[Identity, Person] = {}
    for row in sorted(rows, key=lambda row: (row.subject != "user", row.since)):
        user = row.id if row.subject == "user" else row.user_id or owners.get(row.id)
        gone = hidden[row.dataset]
        if user in gone.users or (row.subject == "session" and row.id in gone.sessions):
            continue
        whole: Identity = ("user", user) if user else ("session", person_of(row.id))
        person = people[row.subject, row.id] = people.setdefault(whole, Person(row.arm, row.since))
        person.since = min(person.since, row.since)
        person.lists += row.lists
        person.clicks += row.clicks
    return people


def _add_purchases(
    connection: Connection, experiment: Experiment, people: dict[Identity, Person], datasets: set[str]
) -> None:
    from whyrec.undoing import Effect, effect_of

    during = [events.c.number > experiment.last_event_before, events.c.dataset.concat("").in_(datasets)]
    if experiment.ended_at:
        during.append(events.c.received < round(experiment.ended_at.timestamp() * MICROSECONDS))
    effects: dict[Effect, list[str]] = defaultdict(list)
    for name in connection.scalars(select(events.c.type).where(*during, events.c.type.is_not(None)).distinct()):
        effects[effect_of(name)].append(name)
    undoing = effects[Effect.RETURN] + effects[Effect.CANCELLATION]
    is_sale = events.c.type.in_(effects[Effect.PURCHASE] + undoing) | (
        events.c.type.is_(None) & events.c.value.is_not(None)
    )
    columns = events.c["dataset", "user_id", "session", "item", "time", "received", "type", "quantity", "value"]
    accounts: dict[int, _Account] = {}
    # A rollback copies events to another dataset, with their time of arrival.
    counted_in: dict[int, str] = {}
    for line in connection.execute(select(*columns).where(*during, is_sale).order_by(events.c.time, events.c.number)):
        person = people.get(("user", line.user_id)) or people.get(("session", line.session))
        if person is None or line.received < person.since or line.time < person.since - _CLOCK_SKEW:
            continue
        if line.quantity == 0 or counted_in.setdefault(line.received, line.dataset) != line.dataset:
            continue
        account = accounts.setdefault(id(person), _Account(person))
        if line.type in undoing or (line.quantity or 1) < 0 or (line.value or 0) < 0:
            account.give_back(line)
        else:
            account.buy(line)

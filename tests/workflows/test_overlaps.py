"""What a dataset counts when several files and live events tell of the same things."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.serving.votes import votes_by_item
from tests.store.shop import count, histories
from whyrec.errors import NotFound
from whyrec.ingest.options import FileOptions
from whyrec.store import bundles, datasets, events, imports, interactions, tables
from whyrec.store.events import Event
from whyrec.workflows.erasures import erase_now
from whyrec.workflows.imports import ImportRequest, preview_import, run_import
from whyrec.workflows.trainings import TrainRequest, train_file

START = datetime(2020, 1, 1, tzinfo=UTC)
ORDERS, VISITS = "order,user,item,time", "user,item,time"


def at(minute):
    return int((START + timedelta(minutes=minute)).timestamp()) * 1_000_000


class Files:
    def __init__(self, store, folder):
        self.store, self.path = store, folder / "log.csv"

    def write(self, header, rows):
        """Rows are separated by spaces, and a time is given in minutes."""
        lines = [dict(zip(header.split(","), row.split(","), strict=True)) for row in rows.split()]
        for line in lines:
            if "time" in line:
                line["time"] = f"{START + timedelta(minutes=int(line['time'])):%Y-%m-%d %H:%M:%S}"
        self.path.write_text("\n".join([header, *(",".join(line.values()) for line in lines)]))
        return self.path

    def add(self, header, rows, run=run_import, mode="append", **options):
        return run(self.store, ImportRequest(mode=mode, options=FileOptions(**options)), self.write(header, rows))

    def tell(self, *batch):
        events.add(self.store, "default", batch)

    def log(self):
        return interactions.load(self.store, "default").interactions

    def counted(self):
        """Each user's items, sorted. Training and histories must agree on them."""
        log, opened, found = self.log(), histories(self.store), {}
        for user, item in zip(log.users.decode().to_pylist(), log.item.decode().to_pylist(), strict=True):
            found[user] = "".join(sorted(found.get(user, "") + item))
        for user in {"ann", "bob", *found} - {None}:
            [timeline] = opened.timelines([(user, None)])
            assert "".join(sorted(timeline.item_ids.ids[code] for code in timeline.items)) == found.get(user, ""), user
        return found


@pytest.fixture
def files(store, tmp_path):
    return Files(store, tmp_path)


def test_rows_of_an_order_match_one_to_one_and_repeats_within_a_file_stay(files):
    files.add(ORDERS, "1,ann,A,0 1,ann,A,0 1,ann,B,1 2,bob,A,5")
    later = "1,ann,A,60 1,ann,A,60 1,ann,A,60 3,ann,B,1 2,bob,A,5"
    assert files.add(ORDERS, later, preview_import, "new").known == 3
    assert files.add(ORDERS, later, preview_import, "replace").known == 0
    result = files.add(ORDERS, later)
    assert (result.interactions, result.known) == (5, 3)
    assert "counted once: 3 rows" in " ".join(result.lines())
    assert files.counted() == {"ann": "AAABB", "bob": "A"}
    assert datasets.get(files.store, "default").imported == 6


def test_without_order_ids_rows_match_by_user_item_and_time(files):
    files.add(VISITS, "ann,A,0 ann,B,10 ann,C,20", session_gap="30m")
    assert files.add(VISITS, "ann,B,10 ann,C,20 ann,C,21 bob,B,10 ann,A,100").known == 2
    assert files.counted() == {"ann": "AABCC", "bob": "B"}
    assert len(files.log().session.ids) == 3


def test_types_must_agree_unless_one_row_has_none(files):
    files.add(ORDERS + ",event", "1,ann,A,0,view 1,ann,B,1,purchase")
    assert files.add(ORDERS + ",event", "1,ann,A,0,cart 1,ann,B,1,Buy").known == 1
    assert files.add(ORDERS, "1,ann,A,0 1,ann,B,1 1,ann,B,1").known == 2
    assert files.counted() == {"ann": "AABB"}


def test_without_times_or_order_ids_only_an_identical_file_is_known(files):
    assert [files.add("user,item", rows).known for rows in ("ann,A ann,B", "ann,A ann,C", "ann,A ann,B")] == [0, 0, 2]
    assert files.counted() == {"ann": "AABC"}


def test_a_live_event_and_its_row_count_once_whichever_came_first(files):
    files.tell(Event("A", "ann", "1", time=at(90), type="purchase"), Event("B", "ann", time=at(5)))
    assert files.add(ORDERS, "1,ann,A,0 1,ann,B,0 2,bob,A,0 2,bob,B,0 2,bob,C,0").known == 2
    files.tell(
        *[Event("A", "bob", time=at(-4))] * 2, Event("B", "bob", time=at(6)), Event("C", "bob", "other", time=at(0))
    )
    assert files.counted() == {"ann": "AB", "bob": "AABBCC"}
    assert files.log().event.decode().to_pylist()[:2] == ["purchase", None]
    assert histories(files.store).timelines([("ann", None)])[0].in_hand.all()


def test_a_return_undoes_its_purchase_whichever_way_each_came(files):
    header = ORDERS + ",quantity"
    files.add(header, "1,ann,A,0,1 1,ann,B,0,1 1,ann,C,0,1 2,bob,A,9,1 2,bob,B,9,1")
    files.add(header, "2,bob,A,9,1 2,bob,B,9,1 3,bob,A,50,-1 4,ann,A,60,-1 5,bob,D,70,1")
    assert files.counted() == {"ann": "BC", "bob": "BD"}
    kinds = [("E", "cart"), ("E", "remove_from_cart"), ("F", "impression"), ("G", "not_interested"), ("B", "refund")]
    files.tell(*(Event(item, "ann", "s", type=kind) for item, kind in kinds), Event("H", "ann", quantity=0))
    files.tell(Event("I", "bob", quantity=3), Event("I", "bob", quantity=-1), Event("D", "bob", quantity=-1))
    assert files.counted() == {"ann": "C", "bob": "BI"}
    assert votes_by_item(files.store).keys().isdisjoint("BDFGH")


def test_an_append_is_read_as_the_last_import_was(files):
    header = "user,item,z,event"
    files.add(header, "ann,x,A,purchase ann,y,B,view", item_column="z", event=["purchase"])
    wrong = files.add(header, "bob,x,C,purchase bob,y,D,view", event=["view"])
    assert files.counted() == {"ann": "A", "bob": "D"}
    imports.remove(files.store, "default", wrong.id)
    files.add(header, "bob,x,C,purchase bob,y,D,view")
    assert files.counted() == {"ann": "A", "bob": "C"}
    files.add(header, "bob,x,C,purchase bob,y,D,view", mode="replace")
    assert files.counted() == {"bob": "xy"}


def test_a_small_file_decides_nothing_for_the_dataset(files):
    files.add(ORDERS, " ".join(f"{minute // 3},ann,{'ABC'[minute % 3]},{minute}" for minute in range(12)))
    assert "keeps the order time" in files.add(ORDERS, "9,bob,A,50 9,bob,B,50").notes[-1]
    files.add("user,item", "0,D 0,E")
    files.add("order,item", "ann,D ann,E")
    log = files.log()
    assert (log.order, datasets.get(files.store, "default").order) == ("time", "time")
    assert log.time[-5:].tolist() == [at(50)] * 5
    assert len(log.session.ids) == 7
    assert files.counted() == {"ann": "AAAABBBBCCCC", "bob": "AB", "0": "DE", None: "DE"}


def test_whichever_imports_are_removed_the_rest_count_as_if_alone(files, monkeypatch):
    monkeypatch.setattr(imports, "MAX_BUNDLES", 2)
    draw, held = random.Random(1), {}
    for _ in range(6):
        rows = [(draw.choice(["ann", "bob"]), draw.choice("AB"), draw.randrange(2)) for _ in range(7)]
        held[files.add(VISITS, " ".join(",".join(map(str, row)) for row in rows)).id] = Counter(rows)
        imports.compact(files.store, "default")
    for number in [3, 1, 6, 2, 5]:
        imports.remove(files.store, "default", number)
        del held[number]
        union = Counter()
        for rows in held.values():
            union |= rows
        expected = Counter((user, item) for user, item, _ in union.elements())
        assert Counter((user, item) for user, items in files.counted().items() for item in items) == expected
        assert [row.interactions + row.known for row in imports.listed(files.store, "default")] == [7] * len(held)
    with pytest.raises(NotFound, match="no import 5"):
        imports.remove(files.store, "default", 5)
    imports.remove(files.store, "default", 4)
    bundles.sweep(files.store)
    assert count(files.store, tables.bundles) == 0


def test_no_import_brings_back_what_an_erasure_removed(files):
    rows = "1,ann,A,0 1,ann,B,1 2,bob,A,2 2,bob,B,3 3,cy,A,4 3,cy,B,5"
    first = files.add(ORDERS, rows)
    files.add(ORDERS, rows)
    assert erase_now(files.store, "ann").interactions == 2
    imports.remove(files.store, "default", first.id)
    assert files.counted() == {"bob": "AB", "cy": "AB"}

    tomorrow = (datetime.now(UTC) - START) // timedelta(minutes=1) + 1440
    result = files.add(ORDERS, f"{rows} 4,ann,C,{tomorrow}")
    assert (result.erased, result.known) == (2, 4)
    assert files.add("user,item", "ann,D bob,D").erased == 1
    assert files.counted() == {"ann": "C", "bob": "ABD", "cy": "AB"}
    trained = train_file(files.store, TrainRequest(method="ar"), files.write(ORDERS, rows), FileOptions())
    assert (trained.interactions, datasets.get(files.store, trained.dataset).imported) == (4, 4)


def test_an_erasure_from_one_dataset_holds_however_often_a_file_is_trained_on(files):
    path = files.write(ORDERS, "1,ann,A,0 1,ann,B,1 2,bob,A,2 2,bob,B,3 3,cy,A,4 3,cy,B,5")
    first = train_file(files.store, TrainRequest(method="ar"), path, FileOptions())
    erase_now(files.store, "ann", first.dataset)
    for _ in range(3):
        assert train_file(files.store, TrainRequest(method="ar"), path, FileOptions()).interactions == 4


def test_a_session_is_erased_from_files_and_events_and_stays_so(files):
    rows = "s,ann,A,0 s,ann,B,90 t,ann,C,200 u,s,D,0"
    files.add(ORDERS, rows, session_gap="30m")
    files.tell(Event("E", "ann", "s"), Event("F", None, "s"), Event("G", "ann", "t"))
    assert files.counted()["ann"] == "ABCEG"
    assert erase_now(files.store, "s", subject="session").interactions == 4
    assert files.add(ORDERS, rows).erased == 2
    assert files.counted() == {"ann": "CG", "s": "D"}

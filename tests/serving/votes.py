"""What a replica that starts now would count."""

from collections import Counter

from whyrec.serving.ballots import Ballot
from whyrec.store import recent, snapshots


def rebuilt(store):
    return Ballot.rebuilt(store, snapshots.take(store).datasets["default"], None, *recent.settled(store))


def votes_by_item(store):
    return Counter(rebuilt(store).counted.ids)

"""Why an item is in a list, or why it is not. A cause is named only if lifting it would list the item."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from whyrec.miners.catalog import NO_ITEM
from whyrec.model import sentences
from whyrec.model.answers import BlockNote, Filter, FullReason, Ignored, Status, Verdict
from whyrec.model.blocks import RuleBlock
from whyrec.model.candidates import Candidates
from whyrec.model.filters import Hindsight, ItemFilter
from whyrec.model.history import History
from whyrec.model.live import NO_LIVE, LiveCounts, LiveReason
from whyrec.model.ranker import Ranker
from whyrec.model.reasons import boost_fields
from whyrec.model.requests import MAX_N, MAX_OFFSET, ListRequest
from whyrec.model.slots import Slot, Term, boosted, shown
from whyrec.rfer.index import NO_AGE
from whyrec.rfer.retrieval import Match

OTHER_RULES = 10
_LAST_RANK = MAX_OFFSET + MAX_N  # no page reaches further

_CAUSES: dict[Filter, str] = {
    "available": "is not available",
    "exclude": "is left out by the request's exclude",
    "only": "is not among the request's only",
    "bought": "is not among the user's purchases, or is in hand",
    "categories": "is in none of the request's categories",
    "where": "does not meet the request's where",
    "blocked": "would come by a rule that is blocked",
    "min_support": "would come by a rule with less support than min_support",
    "min_score": "scores less than min_score",
    "max_per": "is kept out by max_per",
    "pins": "is pushed out of the list by a pin",
    "anchor": "follows from the history, but is not among the anchor's best items",
}
# The options that can keep an item out, each with the value that lifts it.
_LIFTED: dict[Filter, Any] = {"min_support": 0, "min_score": None, "max_per": None, "pins": (), "anchor": None}


@dataclass
class Inquiry:
    """One item, and the request whose list it is looked for in."""

    model: Ranker
    request: ListRequest
    history: History
    item: str
    live: LiveCounts = NO_LIVE
    hindsight: Hindsight | None = None

    def verdict(self, slots: Sequence[Slot]) -> Verdict:
        """`slots` is the list, from rank 1 to the end of the page."""
        name, model = self.model.name_of(self.item), self.model
        for place, slot in enumerate(slots):
            if slot.item == self.item:
                return self._answer("recommended", "", place + 1, slot)
        if self.item in self.history.barred(self.request.allow_seen):
            return self._answer("seen", f"{name} is already in the history.")
        if causes := self._causes():
            if self.request.bought and self.item not in self.history.bought() - set(self.request.in_hand):
                causes = ["bought" if cause == "only" else cause for cause in causes]
            text = f"{name} {sentences.listed([self._cause_text(cause) for cause in causes])}."
            return self._answer("filtered", text, *self._scored_place(), causes[0])
        if self.item in model.inventory.excluded:
            return self._answer("unknown_item", f"{name} is left out of this version by the setting exclude_items.")
        rank, found = self._scored_place() if self.item in model.inventory.codes else (None, None)
        if not (model.inventory.knows(self.item) or (found and found.live)):
            return self._answer("unknown_item", f"{name} was not in the data that this version was trained on.")
        if rank is None and self.item in self.history.items and not self.request.allow_seen:
            return self._answer("seen", f"{name} is already in the history.")
        return self._unlisted(rank, found)

    @cached_property
    def _stops(self) -> list[Filter]:
        return ItemFilter(self.model.inventory, self.request, self.hindsight).stops([self.item])[0]

    def _causes(self) -> list[Filter]:
        """The fewest obstacles whose lifting lists the item. The filters that stop it are always among them."""
        request, ignored = self.request, {match.ignored for match in self._matches(by_anchor=False)}
        obstacles: list[Filter] = ["blocked"] if "blocked" in ignored else []
        obstacles += [name for name, lifted in _LIFTED.items() if getattr(request, name) != lifted]
        for size in range(0 if self._stops else 1, len(obstacles) + 1):
            for lifted in combinations(obstacles, size):
                if self._place(causes := [*self._stops, *lifted], request.offset + request.n)[0]:
                    return causes
        return []

    def _place(self, lifted: Collection[Filter] = (), length: int = _LAST_RANK) -> tuple[int | None, Slot | None]:
        """The item's rank and slot in the list that the request would give without these obstacles."""
        if any(stop not in lifted for stop in self._stops):
            return None, None
        model, spared = self.model, self.item if self._stops else None
        if "blocked" in lifted:
            stopping = [self._block_on(match) for match in self._matches(by_anchor=False)]
            model = model.under([block for block in model.blocks.all if block not in stopping])
        request = self.request.model_copy(update={name: _LIFTED[name] for name in lifted if name in _LIFTED})
        item_filter = ItemFilter(model.inventory, self.request, self.hindsight, spared)
        slots = Candidates(model, request, self.history, item_filter, self.live).arranged(request.offset + request.n)
        places = enumerate(islice(slots, length), 1)
        return next(((rank, slot) for rank, slot in places if slot.item == self.item), (None, None))

    def _scored_place(self) -> tuple[int | None, Slot | None]:
        """Where the item comes past the list. A place in the fill tells nothing."""
        rank, slot = self._place()
        return (rank, slot) if slot and (slot.is_scored or slot.source == "pinned") else (None, None)

    def _cause_text(self, cause: Filter) -> str:
        details = ""
        if cause == "where":
            failed = [
                name
                for name, wanted in (self.request.where or {}).items()
                if "where" in self._stops_under(self.request.model_copy(update={"where": {name: wanted}}))
            ]
            details = f" on {sentences.listed(failed)}" if failed else ""
        elif cause == "max_per":
            details = f" on {sentences.listed(list(self.request.max_per or {}))}"
            candidates = Candidates(self.model, self.request, self.history, self._filter(self.request), self.live)
            candidates.slots()
            if full := candidates.caps.barring(self.item):
                details = f": the list has its {(self.request.max_per or {})[full[0]]:,} of the {' '.join(full)}"
        elif cause == "pins" and (own := [pin.rank for pin in self.request.pins if pin.item == self.item]):
            return f"is pinned at rank {own[0]:,}, past the end of the list"
        return _CAUSES[cause] + details

    def _filter(self, request: ListRequest) -> ItemFilter:
        return ItemFilter(self.model.inventory, request, self.hindsight)

    def _stops_under(self, request: ListRequest) -> list[Filter]:
        return self._filter(request).stops([self.item])[0]

    def _unlisted(self, rank: int | None, slot: Slot | None) -> Verdict:
        """The item would not be listed whatever was lifted."""
        name = self.model.name_of(self.item)
        by_anchor = slot.by_anchor if slot else self.request.anchor is not None
        leading = [match.ignored for match in self._matches(by_anchor) if match.age != NO_AGE]
        status: Status = "outranked"
        if slot and slot.source == "pinned":
            text = f"{name} is pinned at rank {rank:,}, past the end of the list."
        elif slot and slot.live:
            text = f"{name} comes at rank {rank:,}, past the end of the list."
        elif not leading:
            status, text = "no_rule", f"No rule leads from {'the anchor' if by_anchor else 'this history'} to {name}."
        elif all(why == "outside_window" for why in leading):
            status, text = (
                "no_rule",
                f"Rules lead to {name} only from items earlier in the history than this model looks.",
            )
        elif rank:
            text = f"{name} comes at rank {rank:,}, past the end of the list."
        else:
            text = f"{name} ranks too low for this list."
        if self._stops:
            text += f" It also {sentences.listed([self._cause_text(stop) for stop in self._stops])}."
        if {"blocked", "min_support"}.intersection(leading):
            text += " It would not be listed even if all its rules counted."
        return self._answer(status, text, rank, slot)

    def _matches(self, by_anchor: bool) -> list[Match]:
        model, code = self.model, (self.model.inventory if self.model.kin else self.model.index).codes.get(self.item)
        if code is None:
            return []
        history = History([self.request.anchor or ""]) if by_anchor else self.history
        everything = np.ones(len(model.inventory.mask()), np.bool_)
        retriever = model.retriever(self.request, everything, False, False, False)
        return retriever.matches(model.encoded(history, len(everything)), code)

    def _term(self, match: Match, contribution: float) -> Term:
        if match.antecedent == NO_ITEM:
            return match.rule, contribution
        return match.rule, contribution, self.model.inventory.vocabulary[match.antecedent]

    def _block_on(self, match: Match) -> RuleBlock | None:
        return self.model.blocks.on(match.rule, [*self._term(match, 0.0)[2:], self.item])

    def _answer(
        self, status: Status, text: str, rank: int | None = None, slot: Slot | None = None, cause: Filter | None = None
    ) -> Verdict:
        model = self.model
        matches = self._matches(slot.by_anchor if slot else False)
        is_scored = slot is not None and slot.is_scored
        if (
            slot
            and slot.terms
            and model.strategy.default_rules == "complete"
            and slot.terms[0][0] < model.default_rule_count
        ):
            # Its default rule completes the list, so the others, if it has any, fell short of min_score.
            matches = [
                match._replace(ignored=None if match.age == NO_AGE else match.ignored or "filtered")  # type: ignore[arg-type]
                for match in matches
            ]
        counted = sorted((match for match in matches if is_scored and not match.ignored), key=_largest_first)
        # A rule that was stopped is what the reader is looking for, so those come first.
        others = sorted(
            (match for match in matches if match.ignored or not is_scored),
            key=lambda match: match.ignored not in ("blocked", "min_support"),
        )
        unscored: Ignored = "seen" if status == "seen" else "placed" if status == "recommended" else "filtered"
        because, other_rules = self._reasons(counted), self._reasons(others[:OTHER_RULES])
        for reason, match in zip(other_rules, others, strict=False):
            reason.ignored = match.ignored if is_scored or match.ignored not in (None, "weaker") else unscored
            if match.ignored == "blocked" and (block := self._block_on(match)):
                reason.block = BlockNote(id=block.id, note=block.note)
        score = None
        if slot:
            score, added = boosted(slot, self.request)
            because += [self._live_reason(slot.live)] if slot.live else []
            because += map(self._boost_reason, slot.boosts, added)
            because.sort(key=lambda reason: -reason.contribution)
            if status == "recommended":
                text = self._headline(slot, because)
            elif status == "outranked":
                text = f"{text} {self._evidence(slot, because)}".strip()
        if cause == "blocked" and (notes := [one.block.note for one in other_rules if one.block and one.block.note]):
            text += f" The block's note: {notes[0]}"
        return Verdict(
            model=model.name,
            version=model.version,
            item=self.item,
            title=model.title(self.item),
            status=status,
            rank=rank,
            score=score,
            source=slot and slot.source,
            filter=cause,
            text=text,
            because=because,
            other_rules=other_rules,
        )

    def _evidence(self, slot: Slot, because: list[FullReason]) -> str:
        recent = sentences.recent_sentence(self.item, self.model.index, self.model.name_of)
        return sentences.evidence(because, slot.source == "rule", recent)

    def _headline(self, slot: Slot, because: list[FullReason]) -> str:
        name, evidence = self.model.name_of(self.item), self._evidence(slot, because)
        if slot.source == "rule":
            return evidence
        if slot.source != "popular":
            return f"{name} is here because it is {slot.source}, not because of this history."
        popularity = sum(reason.contribution for reason in because if reason.kind == "popular")
        if slot.live and slot.live.contribution > popularity:
            share = f"{slot.live.contribution / slot.score:.0%}"
            return f"{name} is popular right now, which gives {share} of its score. {evidence}"
        popularity += slot.live.contribution if slot.live else 0
        if any(reason.kind not in ("popular", "live", "boost") for reason in because):
            share = f", which is {popularity / slot.score:.0%} of its score" if slot.score >= popularity > 0 else ""
            return f"{name} is here mostly for its popularity{share}. {evidence}"
        if self.item not in self.model.index.codes:
            return f"{name} is newer than this version, and is here to fill the list."
        return f"{name} is here because it is popular, not because of this history. {evidence}".strip()

    def _reasons(self, matches: Sequence[Match]) -> list[FullReason]:
        model = self.model
        terms = list(map(self._term, matches, shown([match.contribution for match in matches])))
        found = model.reasons.fields(terms, in_full=True)
        return [
            FullReason(
                **fields,
                age=None if match.age == NO_AGE else match.age,
                times=match.times,
                days=None if match.days is None else round(match.days, 2),
                text=sentences.rule_sentence(match._asdict() | fields, self.item, model.index, model.name_of),
            )
            for fields, match in zip(found, matches, strict=True)
        ]

    def _live_reason(self, live: LiveReason) -> FullReason:
        text = sentences.live_sentence(live, self.model.index, self.model.name_of)
        return FullReason(**live.fields, antecedent_support=live.among, lift=1.0, age=None, text=text)

    def _boost_reason(self, place: int, contribution: float) -> FullReason:
        boost = self.request.boosts[place]
        fields = boost_fields(boost)
        text = sentences.boost_sentence(fields["name"], boost.factor)
        return FullReason(**fields, contribution=contribution, antecedent_support=0, lift=0.0, age=None, text=text)


def _largest_first(match: Match) -> tuple[float, int]:
    return -match.contribution, match.rule

"""An arranged list as its definition reads: every item is ranked, and then the options are applied one by one."""

from math import prod

from tests.rfer import twin

ANCHOR_CANDIDATES = 3  # the tests set the model's to this, so that small catalogs have items beyond it


def values(details, item, name):
    value = (details[item].attributes or {}).get(name, ()) if item in details else ()
    return set(value) if isinstance(value, tuple) else {value}


def meets(details, item, where, anchor):
    def holds(name, wanted):
        own = values(details, item, name)
        if not isinstance(wanted, dict):
            return bool(own & set(wanted if isinstance(wanted, list) else [wanted]))
        if "same_as" in wanted or "differs_from" in wanted:
            return bool(own & values(details, anchor, name)) == ("same_as" in wanted)
        return any(wanted.get("min", value) <= value <= wanted.get("max", value) for value in own)

    return all(holds(name, wanted) for name, wanted in where.items())


def arranged(shop, items, rising, **options):
    """The whole list, as (item, score, source)."""
    get, details, anchor = options.get, shop.details, options.get("anchor")
    history = [*items, anchor] if anchor else items
    seen = set() if get("allow_seen") else set(history)

    def passes(item):
        return (
            (item not in details or details[item].available is not False)
            and item not in get("exclude", ())
            and item in get("only", [item])
            and meets(details, item, get("where", {}), anchor)
            and item not in seen
        )

    def ranking(history, among=shop.items, fill=()):
        window = {"all": None, "rule": shop.width}.get(shop.strategy.history, shop.strategy.history)
        allowed = set(filter(passes, among))
        limits = {name: options[name] for name in ("min_score", "min_support") if name in options}
        return twin.ranking(
            shop.rules, shop.weights, history, window, shop.strategy, allowed, shop.blocked, True, fill=fill, **limits
        )

    def matched(entries):
        return [entry for entry in entries if entry.by_rule]

    stages = []
    if anchor:
        by_anchor = matched(ranking([anchor]))
        best = [entry.item for entry in by_anchor[:ANCHOR_CANDIDATES]] if items else []
        stages += [matched(ranking(history, best)), by_anchor]
    if get("fill", True):
        stages.append(ranking([anchor] if anchor else history, fill=shop.fill))
    elif not anchor:
        stages.append(matched(ranking(history)))

    def boosts_of(entry):
        return [entry.score > 0 and meets(details, entry.item, boost["where"], anchor) for boost in get("boosts", ())]

    def score_of(entry):
        return entry.score * prod(
            one["factor"] for one, on in zip(get("boosts", ()), boosts_of(entry), strict=True) if on
        )

    def order(entry):
        length = max((len(antecedent) for antecedent, _ in entry.because), default=0)
        tier = (
            length
            if shop.strategy.ranking == "longest"
            else entry.by_rule * (shop.strategy.default_rules == "complete")
        )
        return -tier, -score_of(entry), [not applies for applies in boosts_of(entry)]

    def source_of(entry):
        popularity = sum(contribution for antecedent, contribution in entry.because if not antecedent)
        return "rule" if entry.by_rule and popularity <= entry.score / 2 else "popular"

    ranked = [
        (entry.item, score_of(entry), source_of(entry))
        for stage in stages
        for entry in (sorted(stage, key=order) if get("boosts") else stage)
    ]
    pins = sorted((pin["rank"], pin["item"]) for pin in get("pins", ()) if passes(pin["item"]))
    taken = [item for _, item in pins]

    def take(candidates, most):
        """Takes from the front, and drops what it passes over."""
        found = []
        while candidates and len(found) < most:
            item = (candidate := candidates.pop(0))[0]
            has_room = all(
                sum(value in values(details, other, name) for other in taken) < limit
                for name, limit in get("max_per", {}).items()
                for value in values(details, item, name)
            )
            if has_room and item not in taken:
                taken.append(item)
                found.append(candidate)
        return found

    places = get("n") - sum(rank <= get("n") for rank, _ in pins)
    wanted = min(get("trending", 0), places)
    listed = take(ranked, places - wanted)
    trending = take([(item, 0, "trending") for item in rising if passes(item)], wanted)
    listed += take(ranked, wanted - len(trending)) + trending + take(ranked, len(ranked))
    for rank, item in pins:
        listed.insert(rank - 1, (item, 0, "pinned"))
    return listed

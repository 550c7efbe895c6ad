"""Uploads whose rules can be told at a glance."""


def tea_with(item, sessions=40):
    """A CSV file in which everyone who took tea took `item`, and as many others took bread and butter."""
    pairs = [("tea", item), ("bread", "butter")] * sessions
    rows = [f"order-{number},{taken}" for number, pair in enumerate(pairs) for taken in pair]
    return "\n".join(["session,item", *rows]).encode()

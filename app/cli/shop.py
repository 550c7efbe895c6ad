"""The demo's data: an imaginary shop's orders, generated from a seed."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

import pyarrow as pa

# In each aisle, the things that one errand calls for, roughly in the order in which people think of them.
AISLES = {
    "Kitchen": [
        "Teapot, Cups, Saucers, Loose-leaf tea, Tea strainer, Milk jug, Sugar bowl, Tea cosy",
        "Coffee beans, Coffee grinder, Pour-over cone, Paper filters, Gooseneck kettle, Kitchen scale, Cups",
        "Bread flour, Dried yeast, Mixing bowl, Proofing basket, Dough scraper, Kitchen scale, Bread knife",
        "Cake tin, Baking paper, Whisk, Mixing bowl, Piping bag, Cake stand, Birthday candles",
        "Wok, Rice cooker, Jasmine rice, Soy sauce, Sesame oil, Chopsticks, Bamboo steamer",
    ],
    "Garden": [
        "Tomato seeds, Seed tray, Potting soil, Plant labels, Watering can, Bamboo canes, Garden twine",
        "Basil plant, Mint plant, Window box, Potting soil, Herb scissors, Watering can",
        "Bird feeder, Sunflower seeds, Bird bath, Nest box, Binoculars, Field guide to birds",
        "Rose bush, Pruning shears, Garden gloves, Trowel, Rose feed, Kneeling pad",
    ],
    "Outdoors": [
        "Tent, Sleeping bag, Sleeping mat, Camping stove, Gas cartridge, Head torch, Batteries, Enamel mug",
        "Hiking boots, Wool socks, Daypack, Trail map, Compass, Water bottle, Blister plasters, Binoculars",
        "Bike helmet, Bike lights, Batteries, Bike lock, Inner tube, Tyre levers, Mini pump, Water bottle",
        "Picnic basket, Picnic blanket, Enamel mug, Vacuum flask, Cool bag, Sun cream",
    ],
    "Desk": [
        "Fountain pen, Blue ink, Notebook, Blotting paper, Letter paper, Envelopes, Sealing wax",
        "Sketchbook, Watercolour set, Brushes, Mixing palette, Masking tape, Easel, Pencils",
        "Desk lamp, Light bulb, Desk mat, Laptop stand, Cable clips, Notebook, Pencils",
    ],
    "Home": [
        "Knitting needles, Merino yarn, Stitch markers, Pattern book, Tape measure, Project bag",
        "Picture frame, Picture hooks, Hammer, Spirit level, Tape measure, Wall filler",
        "Wall paint, Paint roller, Roller tray, Masking tape, Dust sheet, Wall filler, Sandpaper",
        "Wrapping paper, Ribbon, Gift tags, Greeting card, Sticky tape, Birthday candles",
    ],
}
SAMPLE_BASKET = ("cups", "saucers")

_CUSTOMERS = 2_500
_ORDERS = 9_000
_OPENING = datetime(2026, 1, 1)
_DAYS = 180


def _item_id(title: str) -> str:
    return title.lower().replace(" ", "-")


def _errands() -> Iterator[tuple[str, list[str]]]:
    return ((aisle, errand.split(", ")) for aisle, errands in AISLES.items() for errand in errands)


def item_table() -> pa.Table:
    aisles: dict[str, dict[str, None]] = {}
    for aisle, titles in _errands():
        for title in titles:
            aisles.setdefault(title, {})[aisle] = None
    return pa.Table.from_pylist(
        [{"item": _item_id(title), "title": title, "categories": "|".join(found)} for title, found in aisles.items()]
    )


def order_table(seed: int = 0) -> pa.Table:
    """Each customer has a favourite aisle, each errand has its season, and any order may hold an impulse buy."""
    draw = random.Random(seed)
    errands = list(_errands())
    everything = sorted({title for _, titles in errands for title in titles})
    appeal = [draw.uniform(0.3, 2) for _ in errands]
    peak_days = [draw.uniform(0, _DAYS) for _ in errands]
    favourites = [draw.choice(list(AISLES)) for _ in range(_CUSTOMERS)]
    rows = []
    for order, day in enumerate(sorted(draw.uniform(0, _DAYS) for _ in range(_ORDERS))):
        customer = draw.randrange(_CUSTOMERS)
        weights = [
            liked * (6 if aisle == favourites[customer] else 1) / (1 + abs(day - peak) / 60)
            for (aisle, _), liked, peak in zip(errands, appeal, peak_days, strict=True)
        ]
        basket: list[str] = []
        for _, titles in draw.choices(errands, weights, k=draw.choice([1, 1, 2])):
            wanted = [(place + draw.gauss(0, 1.5), title) for place, title in enumerate(titles)]
            basket += [title for place, title in sorted(wanted) if draw.random() < 0.75 - 0.06 * place]
        for _ in range(draw.choice([0, 0, 1, 2])):
            basket.insert(draw.randint(0, len(basket)), draw.choice(everything))
        rows += [
            {
                "order": f"order-{order + 1}",
                "customer": f"customer-{customer + 1}",
                "item": _item_id(title),
                "time": _OPENING + timedelta(minutes=round(day * 1_440) + place),
            }
            for place, title in enumerate(basket)
        ]
    return pa.Table.from_pylist(rows)

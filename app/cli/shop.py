"""The demo's data: an imaginary shop's items, views and purchases, generated from a seed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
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

_BRANDS = {
    "Kitchen": ("Regency", "Hearth", "Copperleaf"),
    "Garden": ("Greenrow", "Hedgerow"),
    "Outdoors": ("Northfell", "Wayfarer"),
    "Desk": ("Quillon", "Regency"),
    "Home": ("Hearth", "Trueline"),
}
# What runs out, with the days that it lasts.
_SUPPLIES = {
    **dict.fromkeys(("Coffee beans", "Loose-leaf tea", "Bread flour", "Sunflower seeds", "Jasmine rice"), 20),
    **dict.fromkeys(("Paper filters", "Dried yeast", "Baking paper", "Soy sauce", "Potting soil", "Rose feed"), 35),
    **dict.fromkeys(("Batteries", "Gas cartridge", "Blue ink", "Notebook", "Merino yarn", "Greeting card"), 45),
}
# The colours that these come in, besides the plain one.
_COLOURS = {
    "Teapot": ("blue", "green"),
    "Enamel mug": ("blue", "red"),
    "Daypack": ("green", "red"),
    "Notebook": ("blue", "red"),
    "Merino yarn": ("blue", "green", "red"),
    "Watering can": ("green",),
}

_CUSTOMERS = 1_200
_VISITS = 5_000
_OPENING = datetime(2026, 1, 1)
_DAYS = 180


def _item_id(title: str, colour: str | None = None) -> str:
    return (f"{title} {colour}" if colour else title).lower().replace(" ", "-")


def _errands() -> Iterator[tuple[str, list[str]]]:
    return ((aisle, errand.split(", ")) for aisle, errands in AISLES.items() for errand in errands)


def item_table() -> pa.Table:
    """The colours of one product share its `group`, brand and price."""
    aisles: dict[str, list[str]] = {}
    for aisle, titles in _errands():
        for title in titles:
            aisles[title] = list(dict.fromkeys([*aisles.get(title, ()), aisle]))
    rows = []
    for title, own in aisles.items():
        draw = random.Random(title)
        brand = "Regency" if title in ("Teapot", "Cups", "Saucers") else draw.choice(_BRANDS[own[0]])
        price = (draw.randint(2, 9) if title in _SUPPLIES else draw.randint(5, 34)) + 0.5
        rows += [
            {
                "item": _item_id(title, colour),
                "title": f"{title}, {colour}" if colour else title,
                "categories": "|".join(own),
                "brand": brand,
                "price": price,
                "group": _item_id(title),
                "colour": colour,
            }
            for colour in (None, *_COLOURS.get(title, ()))
        ]
    return pa.Table.from_pylist(rows)


@dataclass
class _Customer:
    name: str
    aisle: str
    colour: str | None
    last_bought: dict[str, float] = field(default_factory=dict)  # the day, by title

    def choose(self, title: str) -> str:
        return _item_id(title, self.colour if self.colour in _COLOURS.get(title, ()) else None)

    def runs_out_of(self, day: float) -> list[str]:
        return [title for title, bought in self.last_bought.items() if day - bought > _SUPPLIES.get(title, _DAYS)]


def event_table(seed: int = 0) -> pa.Table:
    """Each customer has a favourite aisle and colour, and comes back for what runs out. Each errand has its season."""
    draw = random.Random(seed)
    errands = list(_errands())
    everything = sorted({title for _, titles in errands for title in titles})
    appeal = [draw.uniform(0.3, 2) for _ in errands]
    peak_days = [draw.uniform(0, _DAYS) for _ in errands]
    customers = [
        _Customer(
            f"customer-{number + 1}", draw.choice(list(AISLES)), draw.choice([None, None, "blue", "green", "red"])
        )
        for number in range(_CUSTOMERS)
    ]
    rows = []
    for visit, day in enumerate(sorted(draw.uniform(0, _DAYS) for _ in range(_VISITS))):
        customer = draw.choice(customers)
        weights = [
            liked * (6 if aisle == customer.aisle else 1) / (1 + abs(day - peak) / 60)
            for (aisle, _), liked, peak in zip(errands, appeal, peak_days, strict=True)
        ]
        viewed: list[str] = []
        for _, titles in draw.choices(errands, weights, k=draw.choice([1, 1, 2])):
            wanted = [(place + draw.gauss(0, 1.5), title) for place, title in enumerate(titles)]
            viewed += [title for place, title in sorted(wanted) if draw.random() < 0.75 - 0.06 * place]
        for _ in range(draw.choice([0, 0, 1, 2])):
            viewed.insert(draw.randint(0, len(viewed)), draw.choice(everything))
        events = _visit(customer, viewed, day, draw)
        rows += [
            {
                "session": f"visit-{visit + 1}",
                "customer": customer.name,
                "item": item,
                "event": event,
                "time": _OPENING + timedelta(minutes=round(day * 1_440) + place),
            }
            for place, (event, item) in enumerate(events)
        ]
    return pa.Table.from_pylist(rows)


def _visit(customer: _Customer, viewed: list[str], day: float, draw: random.Random) -> list[tuple[str, str]]:
    """Event types and items. A quarter of the visits only look, and few people buy a thing that they already own."""
    views = []
    for title in viewed:
        if title in _COLOURS and draw.random() < 0.3:
            views.append(_item_id(title, draw.choice(_COLOURS[title])))
        views.append(customer.choose(title))
    bought: list[str] = []
    if draw.random() < 0.75:
        bought += [title for title in viewed if draw.random() < (0.1 if title in customer.last_bought else 0.65)]
        bought += [title for title in customer.runs_out_of(day) if draw.random() < 0.8]
    customer.last_bought |= dict.fromkeys(bought, day)
    return [("view", item) for item in views] + [
        ("purchase", customer.choose(title)) for title in dict.fromkeys(bought)
    ]

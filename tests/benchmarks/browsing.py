"""Rule pages on catalogs of 10 million rules, from `whyrec serve`, over HTTP and in Chromium."""

import re
import shutil
import statistics
import time
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from playwright.sync_api import sync_playwright
from pyarrow import parquet

from tests.benchmarks.harness import THREADS, Row, generated_log
from tests.dashboard.site import sign_in
from tests.stack.processes import ADMIN_KEY, Api
from whyrec.config import Config
from whyrec.items import ItemDetails
from whyrec.store import items
from whyrec.store.database import Store
from whyrec.workflows.imports import ImportRequest, run_import
from whyrec.workflows.trainings import TrainRequest, run_training

AIM_MS = 300
RULES = 10_000_000
REPEATS = 5
# Few antecedents with many rules each, and the reverse.
RECIPES = {
    "ibcf": {"k": 370},
    "rudin": {"min_support": 3},
}
WORDS = ["red", "blue", "large", "small", "vintage", "paper", "glass", "tin", "cup", "bag", "lamp", "box", "card"]


def measure(data):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        counts = _train(folder)
        server = Api(folder, ["serve", "--port", 0, "--no-worker"], WHYREC_ADMIN_KEY=ADMIN_KEY)
        try:
            server.http.cookies[f"whyrec{server.address[1]}"] = ADMIN_KEY
            for model, count in counts.items():
                name = f"generated, {model}, {count / 1e6:.1f} million rules"
                for path, milliseconds in (*_over_http(server.http, model), *_in_chromium(server.url, model)):
                    yield Row.cost(path, name, milliseconds, "the aim", AIM_MS, 1, "ms")
        finally:
            server.kill()


def _train(folder):
    log, random = generated_log(0.4), np.random.default_rng(0)
    columns = {"session": log.session.codes, "item": log.item.ids.take(log.item.codes)}
    parquet.write_table(pa.table(columns), folder / "log.parquet")
    titles = [ItemDetails(item, " ".join(random.choice(WORDS, 4))) for item in log.item.ids.to_pylist()]
    with Store.open(Config(home=folder / "home", threads=THREADS)) as store:
        run_import(store, ImportRequest(), folder / "log.parquet")
        items.merge(store, "default", titles)
        counts = {
            method: run_training(store, TrainRequest(model=method, method=method, settings=settings)).rules
            for method, settings in RECIPES.items()
        }
    assert min(counts.values()) >= RULES, counts
    return counts


def _median_ms(work):
    work()
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def _over_http(http, model):
    """The server caches no answer, so a repeat costs what the first request does."""

    def slowest(*addresses):
        return max(_median_ms(lambda address=address: http.get(address).raise_for_status()) for address in addresses)

    first = f"/dashboard/rules?model={model}"
    rules = http.get(f"/models/{model}/rules?limit=1").json()
    item, middle = rules["items"][0]["consequent"], rules["total"] // 2
    sorts = [f"{first}&sort={measure}" for measure in ("support", "confidence", "lift", "score")]
    yield "rule page, the slowest of four orders", slowest(*sorts)
    yield "rule page from deep in the catalog", slowest(*(f"{address}&edge={middle}" for address in sorts))
    filters = ("search=red", "search=red+cup&min_lift=2&sort=lift", f"item={item}", "min_confidence=0.2")
    yield "rule page, the slowest of four filters", slowest(*(f"{first}&{query}" for query in filters))
    charts = unescape(re.search(r'hx-get="(/dashboard/rules/charts[^"]*)"', http.get(first).text)[1])
    yield "the rule page's two charts", slowest(charts)


def _in_chromium(url, model):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(base_url=url)
        sign_in(page, ADMIN_KEY)
        page.goto(f"/dashboard/rules?model={model}")
        page.locator("why-chart svg").first.wait_for()
        turn_the_page = """() => new Promise(painted => {
            const afterPaint = () => requestAnimationFrame(() => setTimeout(painted));
            document.addEventListener("htmx:after:swap", afterPaint, {once: true});
            document.getElementById("next").click();
        })"""
        milliseconds = _median_ms(lambda: page.evaluate(turn_the_page))
        assert page.get_by_role("navigation", name="Pages").inner_text().startswith(f"{25 * (REPEATS + 1) + 1} to")
    yield "Next in Chromium, from click to paint", milliseconds

"""`whyrec demo`."""

import secrets
import shlex
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from whyrec.cli import shop_page
from whyrec.cli.output import progress_bar, say, table

if TYPE_CHECKING:
    from whyrec.store.database import Store

commands = typer.Typer()


@commands.command()
def demo(port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes any free port.")] = 8000) -> None:
    """Train on a generated shop, evaluate, and serve it. Your own data is left alone."""
    from whyrec.cli.server import run_server
    from whyrec.cli.shop import SAMPLE_BASKET
    from whyrec.config import Config
    from whyrec.dashboard import sign_in_link
    from whyrec.store.database import Store

    def invite(url: str) -> None:
        basket = urlencode({"item": SAMPLE_BASKET}, doseq=True)
        with Store.open(config) as store:
            link = sign_in_link(store, url, f"/?{basket}")
        request = shlex.join(["curl", "-H", f"Authorization: Bearer {key}", f"{url}/recommend?{basket}&n=3"])
        say(
            *("", "Open the dashboard. This link signs in once; after that, use the key below.", f"  {link}"),
            *("Browse the shop, as a customer would:", f"  {url}{shop_page.PATH}"),
            *("Ask the API:", f"  {request}"),
            *("Use the command line:", f"  export WHYREC_HOME={shlex.quote(home)}"),
            *(f"  whyrec recommend {' '.join(SAMPLE_BASKET)}", ""),
            "Ctrl+C ends the demo and deletes its home, with anything that you add to it.",
        )

    with TemporaryDirectory(prefix="whyrec-demo-") as home:
        given = Config().admin_key
        key = given.get_secret_value() if given else f"wr_{secrets.token_urlsafe(32)}"
        config = Config(home=Path(home), admin_key=key, database_url=None, redis_url=None, dask_scheduler=None)
        with Store.open(config) as store:
            _open_shop(store)
            page = partial(shop_page.install, shop_page.prepare(store))
        run_server(config, port=port, on_ready=invite, extend=page)


def _open_shop(store: "Store") -> None:
    from whyrec.cli.shop import event_table, item_table
    from whyrec.evaluation.account import protocol_sentence
    from whyrec.ingest.export import write_table
    from whyrec.ingest.options import FileOptions
    from whyrec.workflows.evaluations import EvaluateRequest, run_evaluation
    from whyrec.workflows.trainings import TrainRequest, train_file

    say("The demo's shop is imaginary: its visits are generated from a seed.")
    events, items = store.config.home / "generated-events.csv", store.config.home / "generated-items.csv"
    write_table(event_table(), events)
    write_table(item_table(), items)
    with progress_bar() as progress:
        version = train_file(store, TrainRequest(), events, FileOptions(), items, progress)
    say(f"Mined {version.rules:,} rules with {version.method} from {version.sessions:,} generated visits.")
    with progress_bar() as progress:
        runs = run_evaluation(store, EvaluateRequest(), progress).runs
        # ibcf traces its precision-recall curve from one mining.
        runs = runs + run_evaluation(store, EvaluateRequest(method=["ibcf"], curve=True), progress).runs
    say(
        "",
        protocol_sentence(runs[0]),
        *table(
            ["method", "ndcg", "recall"], ((run.method, run.metrics["ndcg"], run.metrics["recall"]) for run in runs)
        ),
    )

"""`whyrec worker`."""

from typing import Annotated

import typer

from whyrec.cli.output import say

commands = typer.Typer()


@commands.command()
def worker(
    check: Annotated[
        bool, typer.Option("--check", help="Start nothing; exit with 0 if a worker on this host is alive, else 1.")
    ] = False,
) -> None:
    """Run the jobs that the API and the dashboard queue, and the schedules."""
    from whyrec.config import Config

    config = Config()
    if check:
        import socket

        from whyrec.store import workers
        from whyrec.store.database import Store

        with Store.open(config) as store:
            here = [name for name in workers.alive(store) if name.partition("/")[0] == socket.gethostname()]
        say(f"Workers alive on this host: {len(here)}.")
        raise typer.Exit(0 if here else 1)

    from whyrec.jobs.worker import run_worker
    from whyrec.logs import start_logging

    start_logging(as_json=config.log_json)
    run_worker(config)

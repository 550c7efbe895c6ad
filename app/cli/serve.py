"""`whyrec serve`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on; 0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes answer requests.")] = 1,
    worker: Annotated[bool, typer.Option(help="Also run a worker for imports, training and other jobs.")] = True,
) -> None:
    """Serve the API and the dashboard."""
    from whyrec.cli.server import run_server
    from whyrec.config import Config

    run_server(Config(), host=host, port=port, workers=workers, with_worker=worker)

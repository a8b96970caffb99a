"""Commands that start the HTTP server and the MCP server."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from laytheory.utils.extras import require_extra


def run_serve_command(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve the explorer and the HTTP API, to this machine only."""
    require_extra("web", "serving")
    from laytheory.web.server import run_server

    def announce_url(url: str) -> None:
        with suppress(OSError):  # A daemon may have no standard output.
            typer.echo(f"The explorer is at {url}  Press Ctrl+C to stop.")
        if browser:
            typer.launch(url)

    run_server(port, announce_url)


def run_mcp_command(
    world: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A world that calls may name. Repeatable."),
    ] = None,
    theory: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A saved theory that calls may name. Repeatable."),
    ] = None,
) -> None:
    """Serve the verbs and scenes as tools for an agent, over standard input and output."""
    require_extra("mcp", "serving tools")
    from laytheory.mcp import server
    from laytheory.mcp.registry import ContentRegistry

    server.serve_stdio(ContentRegistry(world or (), theory or ()))

"""The MCP server and its transport over standard input and output."""

import json
import logging
from importlib.metadata import version
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from laytheory.mcp import describe_tool, inference_tools, scene_tools
from laytheory.mcp.registry import ContentRegistry
from laytheory.mcp.tool import ToolDefinition
from laytheory.mcp.truncation import truncate_result
from laytheory.utils.errors import InputError, format_unknown_name
from laytheory.utils.options import OPTION_FORMATTER, format_keyword
from laytheory.utils.signals import exit_on_signal, handle_termination_signals

logger = logging.getLogger(__name__)

_INSTRUCTIONS = (
    "laytheory computes what an observer would judge someone to feel, from models that are fitted "
    "to people's judgements. It never measures what anyone does feel. Use predict for feelings, "
    "explain to infer a hidden cause from a reaction, and plan to choose among options by the "
    "feelings that they would bring. Use scene_start for an interaction of several turns. "
    "describe gives a theory's variables and an example. Pass on any notes in a result."
)
_MAX_ERROR_LENGTH = 2000


def build_server(registry: ContentRegistry) -> Server[Any]:
    """Build a server whose tools can refer to the worlds and theories in `registry`."""
    tools = [
        *inference_tools.build_inference_tools(registry),
        describe_tool.build_describe_tool(registry),
        *scene_tools.build_scene_tools(registry),
    ]
    tools_by_name = {tool.name: tool for tool in tools}
    # A world's caches are not thread-safe, so calls run one at a time. They run in a worker thread,
    # so that the server can still answer pings.
    call_limiter = anyio.CapacityLimiter(1)

    async def list_tools(context: Any, parameters: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_to_mcp_tool, tools)))

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in tools_by_name:
            raise MCPError(
                types.INVALID_PARAMS, format_unknown_name("tool", call.name, tools_by_name)
            )
        return await anyio.to_thread.run_sync(
            _execute_tool, tools_by_name[call.name], call.arguments or {}, limiter=call_limiter
        )

    return Server(
        "laytheory",
        version=version("laytheory"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(registry: ContentRegistry) -> None:
    """Serve over standard input and output until the input ends or a signal arrives."""

    async def run_server() -> None:
        server = build_server(registry)
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    # Cancelling the server would wait for the thread that is blocked on standard input.
    with handle_termination_signals(exit_on_signal):
        try:
            anyio.run(run_server)
        except* (InputError, OSError) as stream_errors:
            raise stream_errors.exceptions[0] from None


def _to_mcp_tool(tool: ToolDefinition) -> types.Tool:
    annotations = types.ToolAnnotations(
        read_only_hint=tool.is_read_only,
        destructive_hint=tool.is_destructive,
        open_world_hint=False,
    )
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.schema,
        annotations=annotations,
    )


def _execute_tool(tool: ToolDefinition, arguments: dict[str, Any]) -> types.CallToolResult:
    """Run a tool. Errors become results, not protocol errors, so that the model can read them."""
    try:
        # The command formats options as flags, but a client passes them as keywords.
        with OPTION_FORMATTER.set(format_keyword):
            result = tool.handler(dict(arguments))
    except InputError as error:
        return _build_error_result(str(error))
    except Exception:
        # A bug in one call must not terminate the open scenes.
        logger.exception("The tool %s failed.", tool.name)
        return _build_error_result(
            f"{tool.name} failed because of a bug in laytheory. The server's log has the details."
        )
    result = truncate_result(
        result, is_full=tool.name == describe_tool.DESCRIBE_TOOL_NAME or bool(arguments.get("full"))
    )
    text = json.dumps(result, separators=(",", ":"), ensure_ascii=False)
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=result)


def _build_error_result(message: str) -> types.CallToolResult:
    if len(message) > _MAX_ERROR_LENGTH:
        # The middle is removed, because the end states the fix.
        message = f"{message[: _MAX_ERROR_LENGTH // 2]} ... {message[-_MAX_ERROR_LENGTH // 2 :]}"
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)

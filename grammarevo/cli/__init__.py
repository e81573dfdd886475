"""The `grammarevo` command. Each subcommand is the `command` of the module with its name.

Those modules import the rest of the package inside the command, so that `--help` stays quick.
"""

import importlib
import re
from typing import Any

import click

from grammarevo.errors import GrammarevoError, suggest

COMMANDS = (
    "new",
    "check",
    "sample",
    "learn",
    "solve",
    "score",
    "show",
    "report",
    "compare",
    "trace",
    "fit",
    "predict",
)
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"grammarevo.cli.{cmd_name}").command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not args[0].startswith("-") and not ctx.resilient_parsing:
            meant = " Did you mean 'solve'?" if args[0].endswith(".py") else ""
            ctx.fail(f"No such command {args[0]!r}.{meant or suggest(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GrammarevoError as error:
            from grammarevo.display.text import escaped

            # A line that begins FILE:LINE:COLUMN: error is left as editors expect it.
            placed = re.match(r".*:\d+:\d+: error: ", str(error))
            click.echo(("" if placed else "Error: ") + escaped(str(error)), err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="grammarevo")
def main() -> None:
    """Evolve programs from a BNF grammar and a Python fitness function."""

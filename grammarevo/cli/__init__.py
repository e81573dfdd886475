"""The `grammarevo` command. Each subcommand is the `command` of the module with its name.

Those modules import the rest of the package inside the command, so that `--help` stays quick.
"""

import importlib
from typing import Any

import click

from grammarevo.errors import GrammarevoError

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

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GrammarevoError as error:
            from grammarevo.display.text import escaped

            click.echo(f"Error: {escaped(str(error))}", err=True)
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="grammarevo")
def main() -> None:
    """Evolve programs from a BNF grammar and a Python fitness function."""

"""Command-line flags, made from the options' one definition."""

from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from dcolbm.options import Options, flag

Command = Callable[..., Any]


def flags(options: type[Options]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for spec in reversed(fields(options)):
            command = _flag(spec)(command)
        return command

    return decorate


def _flag(spec: Field[Any]) -> Callable[[Command], Command]:
    kind, name = spec.metadata["kind"], flag(spec.name)
    settings = {
        "default": spec.default,
        "help": spec.metadata["help"],
        "metavar": spec.metadata.get("metavar"),
        "show_default": spec.default not in (None, ()),
    }
    if kind is bool:
        return click.option(f"{name}/--no-{name[2:]}", **settings)
    if kind is list:
        return click.option(name, multiple=True, **settings)
    if isinstance(kind, tuple):
        kind = click.Choice(kind, case_sensitive=False)
    return click.option(name, type=click.Path() if kind is Path else kind, **settings)


def output(command: Command) -> Command:
    """`-o` and `--overwrite`."""
    command = click.option("--overwrite", is_flag=True, help="Replace an earlier result.")(command)
    return click.option("-o", "--out", required=True, metavar="FOLDER", help="For the result.")(
        command
    )

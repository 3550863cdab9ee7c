"""The `dcolbm` command."""

import atexit
import gc
import json
import signal
import sys
from typing import Any

import click

import dcolbm
from dcolbm import tuning
from dcolbm.cli.flags import flags, output
from dcolbm.cli.progress import showing_progress
from dcolbm.errors import InputError, examples, first_line, needing
from dcolbm.options import (
    AssignOptions,
    CollectionOptions,
    CompareOptions,
    DynamicsOptions,
    FitOptions,
    IngestOptions,
    InputOptions,
    NetworkOptions,
    SimulateOptions,
)


class _Commands(click.Group):
    """Turns what the user can mend into a message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException(f"out of memory: {error}") from error
        except Exception as error:
            if type(error).__module__ == "obstore.exceptions":  # by name: it is slow to import
                raise click.ClickException(first_line(error)) from error
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(dcolbm.__version__, prog_name="dcolbm")
def commands() -> None:
    """Find groups of taxa and groups of samples, together, in microbiome count tables."""


@commands.command()
@click.argument("data", metavar="INPUT...", nargs=-1, required=True)
@output
@flags(FitOptions)
def fit(data: tuple[str, ...], out: str, **options: Any) -> None:
    """Co-cluster a store or tables, or find the blocks of a network."""
    with showing_progress():
        model = dcolbm.fit(data, out, **options)
    _announce(model, out)


@commands.command()
@click.argument("data", metavar="INPUT...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@flags(InputOptions)
def info(data: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Say what is in table files or a store."""
    with showing_progress():
        facts = dcolbm.info(data, **options)
    if as_json:
        click.echo(json.dumps(facts, indent=2))
        return
    for name, value in facts.items():
        if name == "left_out":
            for reason, names in value.items():
                more = " (and more: see --json)" * (len(names) > 30)
                click.echo(f"{name:22}{reason}: {_readable(names[:30])}{more}")
        elif value not in (None, [], {}):
            click.echo(f"{name:22}{_readable(value)}")


@commands.command()
@click.argument("store")
@click.argument("tables", metavar="TABLE...", nargs=-1)
@flags(IngestOptions)
def ingest(store: str, tables: tuple[str, ...], **options: Any) -> None:
    """Create a store or append to it, one batch for each table."""
    with showing_progress():
        result = dcolbm.ingest(store, *tables, **options)
    size = f"{len(result.taxa):,} taxa x {len(result.samples):,} samples"
    click.echo(f"{store} holds {size}; batches: {len(result.batches)}")


@commands.command()
@click.argument("data", metavar="TABLE...", nargs=-1, required=True)
@output
@flags(CollectionOptions)
def collection(data: tuple[str, ...], **options: Any) -> None:
    """Fit several tables, or a store's batches, with shared blocks."""
    with showing_progress():
        result = dcolbm.collection(*data, **options)
    chosen = result.models[0].record.model
    click.echo(f"Wrote model {chosen}, BIC-L {result.bicl:.2f}, to {options['out']}")
    for k, (names, model) in enumerate(zip(result.groups, result.models, strict=True), 1):
        click.echo("Group {}, {} x {} blocks: {}".format(k, *model.sums.shape, examples(names, 8)))


@commands.command()
@click.argument("result")
@output
@click.option("--taxon-blocks", type=int, help="How many taxon blocks to leave.")
@click.option("--sample-blocks", type=int, help="How many sample blocks to leave.")
def cut(result: str, out: str, overwrite: bool, **blocks: int | None) -> None:
    """Merge a result's blocks into fewer, without a refit."""
    with showing_progress():
        model = _model(result).cut(**blocks)
        model.save(out, overwrite)
    _announce(model, out)


@commands.command()
@click.argument("result")
@click.option("--names", metavar="FILE", help="A table of level, number and name, for the groups.")
def report(result: str, names: str | None) -> None:
    """Write a result's report again, with names for its types and blocks."""
    with showing_progress():
        click.echo(f"Wrote {dcolbm.write_report(result, names)}")


@commands.command()
@click.argument("result")
@output
@flags(CompareOptions)
def compare(result: str, out: str, **options: Any) -> None:
    """Test a result against metadata columns, and say which types recur."""
    from dcolbm.analysis.sentences import sentences

    with showing_progress():
        comparison = dcolbm.compare(result, out, **options)
    click.echo(f"Wrote {', '.join(f'{name}.tsv' for name in comparison.tables)} to {out}")
    _tell(sentences(comparison))


@commands.command()
@click.argument("result")
@output
@flags(DynamicsOptions)
def dynamics(result: str, out: str, **options: Any) -> None:
    """Follow subjects over time: transitions, a network and forecasts."""
    from dcolbm.analysis.chronicle import chronicle

    with showing_progress():
        found = dcolbm.dynamics(result, out, **options)
    click.echo(f"Wrote {', '.join(f'{name}.tsv' for name in found.tables)} to {out}")
    _tell(chronicle(found))


@commands.command()
@click.argument("data", metavar="INPUT...", nargs=-1, required=True)
@output
@click.option(
    "--fit", metavar="RESULT", help="A fit of the same table, to compare the modules with."
)
@flags(NetworkOptions)
def network(data: tuple[str, ...], out: str, **options: Any) -> None:
    """Correlate the taxa by SparCC: edges, and their modules."""
    from dcolbm.analysis.modules import findings

    with showing_progress():
        found = dcolbm.network(data, out, **options)
    click.echo(
        f"Wrote {', '.join(f'{name}.tsv' for name in found.tables)} and network.graphml to {out}"
    )
    _tell(findings(found))


@commands.command()
@click.option("-o", "--out", required=True, metavar="PATH", help="A store, or a .tsv, .csv or .gz.")
@flags(SimulateOptions)
def simulate(out: str, **options: Any) -> None:
    """Make a table with planted blocks, and the truth beside it."""
    with showing_progress():
        truth = dcolbm.simulate(out, **options)
    click.echo(f"Wrote {out}. The planted blocks, taxonomy, tree and metadata are in {truth}")


@commands.command()
@click.argument("result")
@click.argument("data", metavar="TABLE...", nargs=-1, required=True)
@output
@flags(AssignOptions)
def assign(result: str, data: tuple[str, ...], out: str, **options: Any) -> None:
    """Place new samples in a result's blocks."""
    with showing_progress():
        samples = dcolbm.assign(result, data, out, **options)
    click.echo(f"Wrote {len(samples)} samples to {out}; {(~samples['fits']).sum()} fit no block")


@commands.command()
@click.argument("result")
@click.argument("data", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--out", required=True, metavar="FILE", help="A new .biom file.")
@flags(InputOptions)
def export(result: str, data: tuple[str, ...], out: str, **options: Any) -> None:
    """Write a table summed by a result's taxon blocks, as BIOM."""
    with showing_progress():
        dcolbm.export_biom(result, data, out, **options)
    click.echo(f"Wrote {out}")


@commands.command()
@click.argument("store")
@click.argument("batch")
def withdraw(store: str, batch: str) -> None:
    """Take a batch out of a store."""
    click.echo(f"{store} holds {len(dcolbm.withdraw(store, batch).samples):,} samples")


@commands.command()
@click.argument("store")
def verify(store: str) -> None:
    """Check every array of a store against its checksum."""
    click.echo(f"{store} is sound: {dcolbm.verify(store)} arrays match their checksums")


@commands.command()
@click.argument("config")
@click.option("--cold", is_flag=True, help="Refit in any case, and from scratch.")
def update(config: str, cold: bool) -> None:
    """Ingest new batches, refit and publish a run."""
    with showing_progress():
        done = dcolbm.update(config, cold=cold)
    run = f"published run {done.run}" if done.published else f"run {done.run} is current"
    files = f"{len(done.ingested)} ingested, {len(done.rejected)} set aside"
    click.echo(f"{files}; {run if done.run else 'nothing to fit yet'}")


@commands.command()
@click.argument("config")
def serve(config: str) -> None:
    """Update on a schedule, with an HTTP API."""
    with needing("service"):
        from dcolbm.service import server
    with showing_progress(bar=False):
        server.serve(config)


@commands.command()
@click.argument("place", metavar="STORE|CONFIG")
@click.option("--keep-runs", type=int, metavar="N", help="Delete all runs but the last N.")
def tidy(place: str, keep_runs: int | None) -> None:
    """Free withdrawn batches and the leavings of killed runs."""
    with showing_progress():
        freed = dcolbm.tidy(place, keep_runs=keep_runs)
    click.echo(f"Freed {freed / 1e6:,.2f} MB")


def _model(result: str) -> "dcolbm.Model":
    from dcolbm.results.stored import read_model  # `--help` loads no heavy library.

    return dcolbm.Model.of(read_model(result))


def _announce(model: "dcolbm.Model", out: str) -> None:
    from dcolbm.analysis.chronicle import chronicle
    from dcolbm.analysis.sentences import counted, sentences, verdict

    blocks = "{} taxon blocks x {} sample blocks".format(*model.sums.shape)
    of_nodes = f"{counted(len(model.sums), 'block')} of nodes"
    click.echo(f"Wrote {of_nodes if model.record.network else blocks} to {out}")
    if said := verdict(model):
        click.echo(said)
    _tell(sentences(model.comparison) + (chronicle(model.dynamics) if model.dynamics else []))


def _tell(findings: list[tuple[str, list[str]]]) -> None:
    for sentence, details in findings:
        click.echo("\n  ".join([sentence, *details]))


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_readable(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_readable, value))
    if isinstance(value, float):
        return f"{value:.0f}" if value >= 1000 else f"{value:.4g}"
    return str(value)


def main() -> None:
    # A batch scheduler's SIGTERM should clean up as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Imports leave a great many objects and no garbage, which the collector need not walk again.
    gc.set_threshold(tuning.OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    commands()

"""The command line: parse, call one workflow, print."""

import atexit
import gc
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from plat.cli import (
    evaluate,
    frames,
    ingest,
    inspect,
    jobs,
    models,
    pretrain,
    report,
    status,
    study,
    train,
    upkeep,
)
from plat.cli.options import printable
from plat.errors import PlatError, UsageError

app = typer.Typer(
    help="Calibration and denoising for astronomical cameras.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich takes longer to import than all the rest
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(upkeep.demo)
app.command()(inspect.inspect)
app.command()(ingest.ingest)
app.command()(train.train)
app.command()(frames.calibrate)
app.command()(frames.denoise)
app.command()(evaluate.evaluate)
app.command()(status.status)
app.command()(report.report)
app.command()(ingest.quarantine)
app.command()(upkeep.export)
app.command()(train.retrain)
app.command()(jobs.run)
app.command()(jobs.schedule)
app.command()(models.ui)
app.command()(study.study)
app.command()(upkeep.verify)
app.command()(train.benchmark)
app.command(hidden=True)(pretrain.pretrain)
app.add_typer(models.app, name="models")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"plat {version('plat-astro')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        write = tqdm.write if sys.stderr.isatty() else print  # a bar must make room
        write(printable(record.getMessage()), file=sys.stderr)


def main() -> None:
    log = logging.getLogger("plat")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)
    # NumPy's matrices are tiny here, and its idle threads would take cores from the real work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing libraries makes no garbage, yet looking for it takes a sixth of the time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Unwinding stops Ray and removes partial files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="plat")
    except PlatError as error:
        log.error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        subject = f"{error.filename}: " if error.filename else ""
        if type(error.__cause__).__module__.startswith("botocore"):
            subject = "Object storage, with the AWS_* settings of the environment: "
        remedy = "Mend that and rerun: finished work is kept."
        log.error("%s%s. %s", subject, error.strerror or error, remedy)
        sys.exit(1)

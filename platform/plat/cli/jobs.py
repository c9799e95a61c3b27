"""`plat run` and `plat schedule`. A job's step is a command, checked by that command's parser."""

import difflib
import logging
from contextlib import chdir
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plat.cli.options import JsonOption, WorkspaceOption, open_workspace, print_json, print_table
from plat.errors import PlatError, UsageError

if TYPE_CHECKING:
    from plat.workflows.jobs.job_file import Step

ENDLESS = ("run", "schedule", "ui")
log = logging.getLogger(__name__)


def run(
    context: typer.Context,
    job: Annotated[Path, typer.Argument(help="A TOML job file.", metavar="JOB.toml")],
    check: Annotated[bool, typer.Option("--check", help="Check the file; run nothing.")] = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Run a job file's steps once, in its folder. A step that fails does not stop the rest."""
    from plat.workflows.jobs.job_file import load_job, running_alone

    place, path = open_workspace(workspace), job.absolute()
    if not (steps := load_job(job).step):
        raise UsageError(f'{job}: no steps. Add one like [[step]] command = "retrain".')
    implied = {"workspace": place.path.absolute(), "job": path}
    named = {f"{job}, step {number}": step for number, step in enumerate(steps, 1)}
    if check:
        with chdir(path.parent):
            _parse_all(context, named, implied)
        log.info("%s: no fault found.", job)
        return
    with running_alone(place, path), chdir(path.parent):
        statuses = [_run(*step) for step in _parse_all(context, named, implied).items()]
    raise typer.Exit(max(statuses))


def schedule(
    jobs: Annotated[
        list[Path] | None,
        typer.Argument(help="Job files, or folders of them. Default: jobs/ in the workspace."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Run what is due now, and exit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show when each is due.")] = False,
    json: JsonOption = False,
    workspace: WorkspaceOption = None,
) -> None:
    """Run job files on their cron lines, catching up on missed runs."""
    from plat.workflows.jobs.schedule import run_schedule, upcoming

    place = open_workspace(workspace)
    paths = jobs or [place.path / "jobs"]
    if dry_run or json:
        due = upcoming(place, paths).items()
        rows = [{"job": str(path), "due": time.isoformat()} for path, time in due]
        (print_json if json else print_table)(rows)
    elif run_schedule(place, paths, once=once):
        raise typer.Exit(1)


def _parse_all(
    context: typer.Context, steps: dict[str, Step], implied: dict[str, Path]
) -> dict[str, Any]:
    """A misspelling in the last step is found before the first one runs."""
    parsed = {}
    for name, step in steps.items():
        try:
            parsed[name] = _parse(context.find_root().command, step, implied)
        except (UsageError, typer.TyperException) as error:
            cause = getattr(error, "format_message", error.__str__)()
            raise UsageError(f"{name}: {cause}") from error
    return parsed


def _parse(command: Any, step: Step, implied: dict[str, Path]) -> Any:
    given: dict[str, Any] = {key.replace("_", "-"): value for key, value in step.items()}
    if not (words := str(given.pop("command", "")).split()) or words[0] in ENDLESS:
        raise UsageError('it needs a command that ends, like command = "ingest".')
    for word in words:
        command = _pick(getattr(command, "commands", {}), word, "command")
    if hasattr(command, "commands"):
        raise UsageError(f"add one of {', '.join(command.commands)} to its command.")
    known = {_key(parameter): parameter for parameter in command.params}
    given = {key: value for key, value in implied.items() if key in known} | given
    for key in given:
        _pick(known, key, "key")
    options: list[str] = []
    arguments: list[str] = []
    for key in (key for key in known if key in given):
        parameter, value = known[key], given[key]
        values = value if isinstance(value, list) else [value]
        if isinstance(value, list) and parameter.nargs == 1 and not parameter.multiple:
            raise UsageError(f"`{key}` takes one value, not a list.")
        if parameter.param_type_name == "argument":
            arguments += map(str, values)
        elif not parameter.is_flag:
            options += [f"--{key}={each}" for each in values]
        elif isinstance(value, bool):
            options += [f"--{key}"] if value else parameter.secondary_opts[:1]
        else:
            raise UsageError(f"`{key}` is true or false.")
    if any("\0" in word for word in options + arguments):
        raise UsageError("a value holds a null character. Remove it.")
    return command.make_context(" ".join(words), [*options, "--", *arguments])


def _key(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.name.replace("_", "-")
    return max(parameter.opts, key=len).removeprefix("--")


def _pick(known: dict[str, Any], name: str, what: str) -> Any:
    if name in known:
        return known[name]
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean `{close[0]}`?" if close else f"Known here: {', '.join(known) or 'none'}."
    raise UsageError(f"unknown {what} `{name}`. {hint}")


def _run(name: str, parsed: Any) -> int:
    log.info("%s: %s", name, parsed.info_name)
    try:
        with parsed:
            parsed.command.invoke(parsed)
    except typer.Exit as stop:
        return stop.exit_code
    except PlatError as error:
        log.error("%s: %s", name, error)
        return 2 if isinstance(error, UsageError) else 1
    return 0

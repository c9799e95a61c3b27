"""Which configuration a search tries next, and what its parameters mean."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from plat.errors import UsageError
from plat.methods.network import NetworkConfig
from plat.methods.training import FINE_TUNING_RATE, Recipe
from plat.workflows.training.search_state import Trial
from plat.workflows.training.space import Range, Space, Value

SHAPE: dict[str, Any] = {field.name: field.type for field in fields(NetworkConfig)}
HABITS: dict[str, Any] = {
    field.name: field.type
    for field in fields(Recipe)
    if field.name not in ("steps", "budget_s", "seed")
}
DEFAULT_SPACE = Space(
    vary={
        "patch_px": [2, 4, 8],
        "depth": Range(low=2, high=8),
        "width": [32, 48, 64, 96],
        "activation": ["relu", "gelu", "hardswish"],
        "optimiser": ["soap", "adam"],
        "learning_rate": Range(low=1e-4, high=5e-3, log=True),
    },
    max_multiply_adds=60_000,
)
RANDOM_TRIALS = 5  # before Optuna models the scores
DRAWS = 300


def configure(
    parameters: Mapping[str, Value], released: NetworkConfig, trained: Container[NetworkConfig] = ()
) -> tuple[NetworkConfig, Recipe]:
    """What `parameters` leave out is as in the released network. `trained` shapes learn slowly."""
    shape: dict[str, Any] = {k: v for k, v in parameters.items() if k in SHAPE}
    habits: dict[str, Any] = {k: v for k, v in parameters.items() if k in HABITS}
    config = replace(released, **shape)
    if config in trained:
        habits.setdefault("learning_rate", FINE_TUNING_RATE)
    recipe = Recipe(budget_s=0.0, **habits)
    return config, replace(recipe, side_px=-(-recipe.side_px // config.grid_px) * config.grid_px)


def check_space(space: Space) -> None:
    """Find a value that no trial could use, before any time is spent."""
    for name, choice in space.vary.items():
        if (kind := (SHAPE | HABITS).get(name)) is None:
            raise UsageError(f"A search cannot vary `{name}`. Use {', '.join(SHAPE | HABITS)}.")
        if not (values := [choice.low, choice.high] if isinstance(choice, Range) else choice):
            raise UsageError(f"The search's `{name}` is an empty list. Give it a value.")
        for value in values:
            try:
                TypeAdapter(kind).validate_python(value, strict=True)
            except ValidationError as error:
                cause = error.errors()[0]["msg"]
                raise UsageError(f"The search's `{name}` cannot be {value!r}. {cause}.") from error
            configure({name: value}, NetworkConfig())


def affordable(config: NetworkConfig, space: Space) -> bool:
    return space.max_multiply_adds is None or config.multiply_adds <= space.max_multiply_adds


def offers(space: Space, config: NetworkConfig, released: NetworkConfig) -> bool:
    """Whether a search of `space` could draw this shape."""

    def allowed(name: str) -> bool:
        choice, value = space.vary.get(name, [getattr(released, name)]), getattr(config, name)
        return choice.low <= value <= choice.high if isinstance(choice, Range) else value in choice

    return affordable(config, space) and all(map(allowed, SHAPE))


def suggest(
    space: Space, past: Sequence[Trial], released: NetworkConfig, seed: int
) -> dict[str, Value]:
    """Optuna's study is rebuilt from the stored trials, so a resumed search forgets nothing."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {name: _distribution(choice) for name, choice in space.vary.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in past:
        # A pruned trial counts with the lower score at which it stopped.
        score = trial.last_db if trial.state == "finished" else trial.early_db
        drawn = trial.parameters.keys() == distributions.keys()
        if drawn and trial.state != "running" and score is not None:
            known = {"params": trial.parameters, "distributions": distributions, "value": score}
            study.add_trial(optuna.trial.create_trial(**known))  # type: ignore[arg-type]
    for _ in range(DRAWS):
        parameters = study.ask(distributions).params
        try:
            if affordable(configure(parameters, released)[0], space):
                return parameters
        except UsageError:
            continue  # a range may hold values that its ends do not show to be wrong
    raise UsageError("Nothing in the search space is within its max_multiply_adds. Raise that.")


def _distribution(choice: list[Value] | Range) -> Any:
    from optuna import distributions

    if isinstance(choice, list):
        return distributions.CategoricalDistribution(choice)
    if isinstance(choice.low, int) and isinstance(choice.high, int):
        return distributions.IntDistribution(choice.low, choice.high, choice.log)
    return distributions.FloatDistribution(choice.low, choice.high, choice.log)

"""From a table and a config to a trained model."""

import copy
import dataclasses
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from fetsgan_jax.data.clock import Clock
from fetsgan_jax.data.dataset import Dataset, Variable
from fetsgan_jax.data.digits import CHOICE_BITS, with_digits
from fetsgan_jax.data.population import Population
from fetsgan_jax.data.profile import SHAPES_ABOVE, Profile, compressibility
from fetsgan_jax.data.variables import slots, to_dataset
from fetsgan_jax.data.windows import (
    MIN_WINDOWS,
    Corpus,
    held_out_rows,
    require_windows,
    unseen_rows,
    valid_starts,
)
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.assessment import Evaluation, assess, copies_found
from fetsgan_jax.evaluation.inputs import real_windows
from fetsgan_jax.evaluation.published import published_scores
from fetsgan_jax.fitting import flow
from fetsgan_jax.fitting.closing_check import sample_to_check, without_copying
from fetsgan_jax.fitting.task import Prepared
from fetsgan_jax.methods import find_method
from fetsgan_jax.model import Model
from fetsgan_jax.sampling.synthesizer import Synthesizer
from fetsgan_jax.sampling.whole_synthesizer import WholeSynthesizer
from fetsgan_jax.schema.description import fit_overview
from fetsgan_jax.schema.rows import Rows
from fetsgan_jax.schema.table import Table
from fetsgan_jax.schema.time_grid import DAY, USUAL_WINDOW
from fetsgan_jax.training.loop import Trained
from fetsgan_jax.training.step import calibrated

CHECKED_TIMES = 10  # of a huge table, the check reads so many times the rows that were learned
SHORT_ENTITY, LONGEST_SHAPE = 32, 1024  # rows


def prepare(series: Dataset, config: ConfigDict) -> tuple[Synthesizer, Any]:
    """A synthesizer whose networks have no weights yet, and their training data."""
    config, entry = copy.deepcopy(config), find_method(config.method)
    codec, (clock, paces) = entry.codec.fit(series), Clock.fit(series)
    longest = int(series.lengths.max())
    whole = _may_be_shapes(series, clock) and longest <= (config.data.window or LONGEST_SHAPE)
    encoded = codec.encode_series(series) if whole else np.zeros(0)
    compressible = compressibility(series, encoded) if whole else 0.0
    if not config.data.window:
        short = series.entities and longest <= SHORT_ENTITY and len(series.lengths) >= MIN_WINDOWS
        config.data.window = (
            max(longest, 2) if short or compressible > SHAPES_ABOVE else USUAL_WINDOW
        )
    window = config.data.window
    starts, runs = valid_starts(series, window)
    require_windows(series, window, len(starts))
    unseen = np.r_[0, np.cumsum(_unseen(series, config))]
    ends = np.minimum(starts + window, series.run_bounds[runs + 1])
    starts = starts[unseen[ends] == unseen[starts]]
    profile = Profile.fit(series, encoded, len(starts), compressible)
    config.method = entry.choose(profile) if entry.choose else config.method
    if find_method(config.method).by_rows:
        return flow.prepare(series, np.diff(unseen) == 0, codec, clock, profile, config)

    origins = series.time_grid.ticks(series.timestamps[series.bounds[:-1]])
    lives = np.column_stack([series.static, series.lengths, origins, paces])
    population = Population.fit(lives, (*series.attributes, Variable(floor=1)))
    entities = len(series.lengths) * series.entities
    bounds = np.union1d(series.run_bounds, np.flatnonzero(np.diff(unseen, 2)) + 1)
    owner = np.searchsorted(series.bounds, bounds[:-1], "right") - 1
    return WholeSynthesizer(config, codec, population, clock, profile, entities, {}), Corpus(
        values=encoded if whole else codec.encode_series(series),
        covariates=clock.phases_of(series),
        held_out=held_out_rows(series),
        static=population.features(series.static)[owner],
        bounds=bounds,
        starts=starts.astype(np.int32),
        runs=np.searchsorted(bounds, starts, "right").astype(np.int32) - 1,
        window=window,
        min_window=config.data.min_window,
    )


def _unseen(series: Dataset, config: ConfigDict, window: int = 0) -> np.ndarray:
    data = config.data
    return unseen_rows(series, window or data.window, data.holdout, data.holdout_within_series)


def _may_be_shapes(series: Dataset, clock: Clock) -> bool:
    """Shapes are smooth numbers of like lengths, and know neither gaps nor the time of day."""
    if not series.entities or len(series.lengths) < MIN_WINDOWS or len(series.cuts) or clock.gaps:
        return False
    starts = series.time_grid.local(series.timestamps[series.bounds[:-1]]) % DAY
    aligned = DAY not in clock.periods or np.ptp(starts) == 0
    alike = np.median(series.lengths) >= series.lengths.max() / 2
    return bool(aligned and alike and not any(variable.levels for variable in series.variables))


class GeneratorTask:
    """A table, of which a model is to write more. See `fitting.task.Task`."""

    def __init__(self, table: Table, digit_bits: int = CHOICE_BITS) -> None:
        if not table.schema.modelled(static=False):
            raise InputError(
                "No column is left to learn: each is constant, withheld or follows from the time. "
                "`fetsgan inspect` shows how the table was read."
            )
        self.table = dataclasses.replace(
            table, schema=with_digits(table.schema, table.rows, digit_bits)
        )
        self.dataset = to_dataset(self.table.schema, table.rows)
        for name, slot in slots(self.table.schema, static=False).items():  # one copy serves both
            if np.array_equal(table.rows[name], column := self.dataset.values[:, slot.start]):
                table.rows.values[name] = column

    def overview(self) -> str:
        return "\n".join(fit_overview(self.table))

    def fingerprint(self) -> str:
        return self.dataset.fingerprint()

    def prepare(self, config: ConfigDict) -> Prepared:
        synthesizer, corpus = prepare(self.dataset, config)
        method = synthesizer.method

        def finish(trained: Trained) -> Model:
            params = calibrated(method, trained.params, corpus, jax.random.key(config.seed))
            trained_synthesizer = synthesizer.with_params(synthesizer.params | params)
            return Model(self.table.schema, trained_synthesizer, trained.facts)

        return Prepared(synthesizer.config, method, corpus, finish)

    def _sides(self, model: Model, config: ConfigDict, draw: int) -> tuple[Rows, Rows, Rows | None]:
        """The rows that training saw, a sample, and any rows that it did not see."""
        unseen, rows = _unseen(self.dataset, config, model.synthesizer.window), self.table.rows
        synthetic = sample_to_check(model, self.dataset.lengths, config.seed + draw)
        by_rows = find_method(model.synthesizer.config.method).by_rows
        kept = flow.affordable(self.dataset, CHECKED_TIMES) if by_rows else True
        seen, unseen = kept & ~unseen, kept & unseen
        return rows.where(seen), synthetic, rows.where(unseen) if unseen.any() else None

    def evaluation(self, model: Model, config: ConfigDict, *, quick: bool) -> Evaluation:
        return assess(model.schema, *self._sides(model, config, 0), quick=quick)

    def check(self, model: Model, config: ConfigDict) -> tuple[Model, str]:
        try:
            found = self.evaluation(model, config, quick=True)
        except InputError as error:  # the model is still worth having
            return model, f"Its quality could not be checked. {error}"
        note = ""
        if "copied" in found.flags and find_method(config.method).keeps_rules:

            def copies(model: Model, draw: int) -> bool:
                return copies_found(model.schema, *self._sides(model, config, draw))

            if (cleared := without_copying(model, copies)) is model:
                found = assess(model.schema, *self._sides(model, config, 1), quick=True)
            else:
                note = "The model copied its training series, and was regularised to end that.\n"
                model, found = cleared, self.evaluation(cleared, config, quick=True)
        basis = ", with a held-out part" if found.had_holdout else ""
        return model, f"{note}Quality{basis}: {found.verdict}"

    def experiment(
        self, model: Model, config: ConfigDict
    ) -> tuple[np.ndarray, Evaluation, dict[str, Any]]:
        settings, found = config.evaluation, self.evaluation(model, config, quick=False)
        samples = model.windows(settings.samples, seed=config.seed)
        if settings.repeats:
            count, steps = samples.shape[:2]
            real = real_windows(
                model.schema, self.table.rows, steps, config.data.min_window, at_most=count
            )
            published = published_scores(
                real, samples, repeats=settings.repeats, judge_steps=settings.judge_steps
            )
            found = dataclasses.replace(found, published=published)
        judges = {"judge_runs": settings.repeats, "judge_steps": settings.judge_steps}
        return samples, found, {"parameters": model.parameter_count} | judges

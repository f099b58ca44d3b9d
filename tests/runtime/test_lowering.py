"""Everything that is compiled lowers for CUDA and TPU."""

from functools import partial

import jax
import numpy as np
import pytest

from fetsgan_jax.evaluation import channels, classifier, copies, judges, learned
from fetsgan_jax.fitting.builtin import sines
from fetsgan_jax.fitting.generator import GeneratorTask, prepare
from fetsgan_jax.methods import METHODS
from fetsgan_jax.networks.flow import predictor
from fetsgan_jax.networks.flow.facts import Facts, Sizes
from fetsgan_jax.networks.flow.filter import Schedule, generate
from fetsgan_jax.networks.flow.inputs import TIMING
from fetsgan_jax.networks.flow.state import first_state
from fetsgan_jax.runtime.devices import replicate, replicated_shapes
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.training.step import init_state, make_program, param_shapes
from tests.support import ragged_table, recipe_config, tiny_config, untrained_augmenter

KEY = jax.random.key(0)
X, WINDOWS, ROWS = np.ones((20, 6), "f"), np.ones((20, 8, 2), "f"), np.arange(20)


def lowered(function, *arguments):
    return jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()


def method_and_data(name):
    if METHODS[name].adds_channels:
        return untrained_augmenter(name)
    if name == "shapes":
        model, corpus = prepare(
            GeneratorTask(read_table(sines(200))).dataset, recipe_config(**{"data.window": 0})
        )
    else:
        model, corpus = prepare(GeneratorTask(ragged_table()).dataset, tiny_config(method=name))
    return model.method, jax.device_put(corpus)


@pytest.mark.parametrize("name", [name for name, entry in METHODS.items() if not entry.choose])
def test_steps_and_samplers(name):
    (method, data), devices = method_and_data(name), jax.devices()
    params, keys = param_shapes(method, data), jax.random.split(KEY, 4)
    for phase in method.phases:
        state = replicated_shapes(jax.eval_shape(partial(init_state, phase), params), devices)
        program = make_program(phase, devices)
        assert "all_reduce" in lowered(program, state, replicate(data, devices), KEY, 3)
    if method.sample:
        batch = jax.eval_shape(data.draw, keys)
        assert "dot_general" in lowered(method.sample, params, batch, keys)


def test_the_sampler_of_rows():
    sizes, cells = Sizes.holding(2, 0, 1, 0, 0, 8), np.zeros((3, 2, 4), "f")
    weights = jax.eval_shape(partial(predictor.init, sizes=sizes), KEY)
    schedule = Schedule(np.zeros((3, TIMING, 4), "f"), cells, cells, cells)
    before, static = (first_state(sizes, cells[0]), None), np.zeros((sizes.static, 4), "f")
    assert "dot_general" in lowered(
        generate, weights, Facts.blank(sizes), before, static, schedule, 0, 3
    )


@pytest.mark.parametrize(
    ("evaluator", "arguments"),
    [
        *(
            (partial(judge, judge=judges.paper_judge(2)), (KEY, WINDOWS, WINDOWS))
            for judge in (
                judges.discriminative_score,
                judges.predictive_errors,
                judges.last_column_error,
            )
        ),
        (learned.discriminate, (KEY, X, ROWS < 9, ROWS > 2)),
        (learned.covered, (X, X, X)),
        (learned.forecast_error, (X, X, X[:, 0], X[:, 0])),
        (copies.nearness, (X, ROWS, X, ROWS, 3)),
        (channels.frechet_distance, (X, X)),
        (partial(classifier.predict, classes=20), (KEY, WINDOWS, ROWS, WINDOWS)),
    ],
)
def test_evaluators(evaluator, arguments):
    assert "stablehlo" in lowered(evaluator, *arguments)

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from fetsgan_jax.errors import InputError
from fetsgan_jax.methods.base import EarlyStopping, Mean, Method, Phase, Stage, Update
from fetsgan_jax.runtime.devices import first_copy, replicate
from fetsgan_jax.training.programs import Programs
from fetsgan_jax.training.step import init_state, make_program, make_step, result
from tests.support import assert_same_tree, ragged_table, tiny_config, untrained

KEY = jax.random.key(0)


@pytest.fixture(scope="module")
def corpus():
    return untrained(ragged_table(), tiny_config())[1]


def run(phase, params, corpus, count, devices=1):
    devices = jax.devices()[:devices]
    state, corpus = replicate((init_state(phase, params), corpus), devices)
    return make_program(phase, devices)(state, corpus, KEY, count)


def with_updates(phase, change):
    stage = phase.stages[0]._replace(repeats=1)
    return phase._replace(stages=(stage._replace(updates=tuple(change(stage.updates))),))


@pytest.mark.parametrize(
    ("settings", "index"),
    [
        ({}, 0),
        ({"fetsgan.mean_losses": True}, 0),
        ({"method": "default"}, 0),
        ({"method": "shapes"}, 2),
        ({"method": "timegan"}, 2),
    ],
)
def test_four_devices_give_the_gradients_of_one(settings, index):
    model, corpus = untrained(ragged_table(), tiny_config(**settings))
    # One plain step of rate 1 subtracts the gradient itself, where Adam would hide its scale.
    phase = with_updates(
        model.method.phases[index],
        lambda us: (u._replace(optimizer=optax.sgd(1.0), schedule=None) for u in us),
    )._replace(stopping=None)
    params = {name: x for name, x in model.params.items() if name != "facts"}  # not trained
    (one, one_terms), (four, four_terms) = (run(phase, params, corpus, 1, n) for n in (1, 4))
    assert (
        max(jax.tree.leaves(jax.tree.map(lambda a, b: abs(a - b).sum(), one.params, params))) > 0.01
    )
    for a, b in zip(
        *map(jax.tree.leaves, [(one.params, one_terms), (four.params, four_terms)]), strict=True
    ):
        np.testing.assert_allclose(b, np.broadcast_to(a, b.shape), atol=2e-5, rtol=1e-4)
        assert (np.asarray(b) == np.asarray(b)[0]).all()


@pytest.mark.parametrize(
    ("index", "own"),
    [(0, {"encoder", "generator"}), (1, {"latent_critic"}), (2, {"feature_critic"})],
)
def test_each_update_moves_only_its_own_parameters(index, own):
    model, corpus = untrained(ragged_table(), tiny_config())
    phase = with_updates(model.method.phases[0], lambda updates: [updates[index]])
    state, _ = jax.jit(make_step(phase))(init_state(phase, model.params), corpus, KEY)
    same = jax.tree.map(np.array_equal, state.params, model.params)
    assert {group for group in same if not all(jax.tree.leaves(same[group]))} == own


def test_steps_per_dispatch_change_nothing():
    model, corpus = untrained(ragged_table(), tiny_config())
    (phase,), devices = model.method.phases, jax.devices()[:2]
    program, ends = make_program(phase, devices), []
    for counts in ([6], [1, 2, 3]):
        state = replicate(init_state(phase, model.params), devices)
        for count in counts:
            state, _ = program(state, replicate(corpus, devices), KEY, count)
        ends.append(first_copy(state))
    assert ends[0].step == 6
    assert_same_tree(*ends)


def linear_terms(params, batch, keys):
    return {name: Mean.of(value * jnp.ones(len(keys))) for name, value in params.items()}


def test_repeats_order_and_gates(corpus):
    def descend(name, **options):
        return Update((name,), {name: 1.0}, optax.sgd(1.0), **options)

    stages = (
        Stage(linear_terms, (descend("a"),), repeats=5),
        Stage(linear_terms, (descend("b", gate=lambda terms: terms["a"] > -12),)),
    )
    params = {"a": np.float32(0), "b": np.float32(0)}
    state, terms = first_copy(run(Phase("test", 4, 8, stages), params, corpus, 99, devices=4))
    assert state.params == {"a": -20, "b": -2}
    np.testing.assert_array_equal(terms["a"][:5], [-5, -10, -15, -20, 0])


@pytest.mark.parametrize(("tolerance", "kept"), [(0, -4), (2.5, -6)])
def test_a_watched_phase_stops_on_a_plateau_and_keeps_the_best(corpus, tolerance, kept):
    stage = Stage(linear_terms, (Update(("a",), {"a": 1.0}, optax.sgd(1.0)),))
    stopping = EarlyStopping(
        lambda p, *_: jnp.abs(p["a"] + 4), 4, tolerance, every=2, patience=3, decay=0
    )
    state, _ = first_copy(
        run(Phase("test", 100, 8, (stage,), stopping), {"a": np.float32(0)}, corpus, 99)
    )
    assert state.step == 10
    assert result(state) == {"a": kept}


def test_a_budget_is_spent_past_a_plateau_by_the_same_program(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    stage = Stage(linear_terms, (Update(("a",), {"a": 1.0}, optax.sgd(1.0)),))
    stopping = EarlyStopping(lambda p, *_: jnp.abs(p["a"] + 4), 4, 0, every=2, patience=3, decay=0)
    method = Method(lambda *_: {"a": jnp.float32(0)}, (Phase("test", 100, 8, (stage,), stopping),))
    found = []
    for past_plateaus in (False, True):
        programs = Programs(method, corpus, 0, past_plateaus)
        programs.compile_from(0)
        *_, (state, _) = programs.run(0, init_state(method.phases[0], {"a": np.float32(0)}))
        found.append((state.step, result(state)["a"], len(list(tmp_path.rglob("*")))))
    assert found == [(10, -4, found[0][2]), (100, -4, found[0][2])]


def test_a_batch_that_does_not_divide_is_refused():
    with pytest.raises(InputError, match="multiple of 4, such as 12"):
        make_program(Phase("test", 1, 10, ()), jax.devices())

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fetsgan_jax.config import authors_config, departures_config, paper_config
from fetsgan_jax.methods.fetsgan import schedule, sudden_schedule
from fetsgan_jax.model import Model
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.training.step import gradients
from tests.support import assert_same_tree, ragged_table, tiny_config, untrained

KEYS = jax.random.split(jax.random.key(1), 8)


def set_up(config):
    model, corpus = untrained(ragged_table(), config)
    return model.method.phases[0].stages[0], model.params, corpus.draw(KEYS)


def test_the_rate_falls_to_a_tenth_over_the_last_tenth():
    rates = [1e-3 * schedule(step, 1000) for step in (0, 900, 950, 1000)]
    np.testing.assert_allclose(rates, [1e-3, 1e-3, 1e-3 / 10**0.5, 1e-4], rtol=1e-5)


def test_the_authors_rate_drops_tenfold_at_four_fifths():
    np.testing.assert_allclose([sudden_schedule(s, 1000) for s in (0, 799, 800)], [1, 1, 0.1])


def test_the_authors_losses_are_means_over_channels_and_have_no_half():
    stage, params, batch = set_up(tiny_config(authors_config))
    params = jax.tree.map(jnp.zeros_like, params)
    params["generator"]["params"]["MLP_1"]["Dense_1"]["bias"] += 3  # which no tanh holds back
    terms = stage.terms(params, batch._replace(values=0 * batch.values), KEYS)
    assert terms["fat"].value == pytest.approx(9)
    assert stage.updates[0].loss == {"fat": 10, "latent_fooling": 2, "feature_fooling": 2}


def test_paper_sizes_and_epochs():
    model, _ = untrained(read_table(np.random.default_rng(0).random((300, 6))), paper_config())
    sizes = {name: sum(x.size for x in jax.tree.leaves(p)) for name, p in model.params.items()}

    def stack(inputs):  # three gates, each with two matrices and two biases
        return sum(3 * (n * 64 + 64 * 64 + 2 * 64) for n in (inputs, 64, 64))

    assert sizes["encoder"] == stack(6 + 4) + 65 * 4
    assert sizes["generator"] == stack(4 + 4) + 65 * 6
    assert sizes["feature_critic"] == stack(6) + 65
    assert model.method.phases[0].steps == 1000 * 3  # 277 windows make three batches


@pytest.mark.parametrize("mean_losses", [False, True])
def test_every_term_with_networks_of_known_output(mean_losses):
    stage, params, batch = set_up(tiny_config(**{"fetsgan.mean_losses": mean_losses}))
    params = jax.tree.map(jnp.zeros_like, params)  # the generator now writes zeros
    params["feature_critic"]["params"]["Dense_0"]["bias"] += 0.2
    params["latent_critic"]["params"]["Dense_3"]["bias"] += 0.6
    values = jnp.zeros((2, 6, 2)).at[0, :3, 0].set(jnp.array([0.2, 0.5, 1])).at[1, 0].set(0.1)
    mask = jnp.arange(6) < jnp.array([[3], [2]])
    batch = jax.tree.map(lambda x: x[:2], batch)
    batch = batch._replace(values=values, mask=mask, observed=jnp.stack([mask, mask], -1))
    found = {
        name: term.value for name, term in jax.jit(stage.terms)(params, batch, KEYS[:2]).items()
    }
    steps = 1 if mean_losses else 2.5
    assert found == pytest.approx(
        {
            "fat": (0.25 + 0.02) / 2,
            "squared_error": (0.04 + 0.25 + 1 + 0.02) / 5 * steps,
            "feature_critic": (0.8**2 + 0.2**2) / 2 * steps,
            "feature_fooling": 0.8**2 / 2 * steps,
            "latent_critic": (0.4**2 + 0.6**2) / 2,
            "latent_fooling": 0.4**2 / 2,
        },
        rel=1e-5,
    )


@pytest.mark.parametrize(
    ("method", "objective", "critics"),
    [
        ("fetsgan", {"fat": 10, "latent_fooling": 1, "feature_fooling": 1}, 2),
        ("fetsgan_no_fat", {"squared_error": 10, "latent_fooling": 1, "feature_fooling": 1}, 2),
        ("fetsgan_no_fd", {"fat": 10, "latent_fooling": 1}, 1),
    ],
)
def test_objectives(method, objective, critics):
    stage, params, _ = set_up(tiny_config(method=method))
    assert stage.updates[0].loss == objective
    groups = [group for update in stage.updates for group in update.groups]
    assert sorted(groups) == sorted(params)
    assert len(groups) == 2 + critics


@pytest.mark.parametrize("base", [paper_config, departures_config, authors_config])
def test_padding_changes_nothing(base):
    stage, params, batch = set_up(tiny_config(base, **{"fetsgan.latent_critic_dropout": 0.1}))
    assert not batch.mask.all()
    run = jax.jit(lambda batch: gradients(stage, params, batch, KEYS))
    filled = batch._replace(values=jnp.where(batch.observed, batch.values, jnp.nan))
    assert_same_tree(run(batch), run(filled))

    def longer(x):
        return jnp.pad(x, [(0, 0), (0, 3)] + [(0, 0)] * (x.ndim - 2))

    padded = batch._replace(
        **{n: longer(getattr(batch, n)) for n in ("values", "mask", "observed")}
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), run(batch), run(padded))


def test_the_shared_pass_gives_each_update_the_gradient_of_its_own_loss():
    stage, params, batch = set_up(tiny_config())
    found, _ = jax.jit(lambda: gradients(stage, params, batch, KEYS))()
    for update, gradient in zip(stage.updates, found, strict=True):

        def loss(own, update=update):
            terms = stage.terms(params | own, batch, KEYS)
            return sum(weight * terms[name].value for name, weight in update.loss.items())

        wanted = jax.jit(jax.grad(loss))({group: params[group] for group in update.groups})
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), gradient, wanted)
        assert all(np.abs(leaf).max() > 0 for leaf in jax.tree.leaves(gradient))


def test_the_generator_hears_the_static_condition():
    table, z = ragged_table(), np.zeros((1, 4))
    model = Model(table.schema, untrained(table, tiny_config())[0])
    a, b = (model.decode(z, given={"site": site}).x for site in "AB")
    assert np.abs(a - b).max() > 0.01

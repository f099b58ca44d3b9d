import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import linalg, signal

from fetsgan_jax.config import multichannel_config
from fetsgan_jax.data.stacks import Stacks
from fetsgan_jax.evaluation.channels import frechet_distance
from fetsgan_jax.methods.multichannel.recipe import energy_score
from fetsgan_jax.networks import multichannel
from fetsgan_jax.training.step import param_shapes
from tests.support import untrained_augmenter

RNG = np.random.default_rng(0)
KEYS = jax.random.split(jax.random.key(0), 4)


def test_the_papers_parameter_counts_and_settings():
    method, stacks = untrained_augmenter("multichannel", steps=100)
    shapes = param_shapes(method, stacks)
    sizes = {name: sum(x.size for x in jax.tree.leaves(group)) for name, group in shapes.items()}
    assert sizes["critic"] == 50_945
    assert sizes["patch_critics"] == 3 * 39_745
    assert sizes["critic"] + sizes["patch_critics"] == 170_180
    assert method.phases[0].steps == 15 * 24 // multichannel_config().train.batch_size
    make, judge = method.phases[0].stages[0].updates
    rates = [-u.optimizer.update(1.0, u.optimizer.init(1.0))[0] for u in (make, judge)]
    assert rates == pytest.approx([0.008, 0.003])
    assert make.loss == {"critic_fooling": 1, "patch_critics_fooling": 1}


def test_the_program_is_no_larger_for_74_channels():
    def equations(channels):
        method, stacks = untrained_augmenter("multichannel", channels)
        terms, batch = method.phases[0].stages[0].terms, stacks.draw(KEYS)
        return len(jax.make_jaxpr(terms)(param_shapes(method, stacks), batch, KEYS).eqns)

    assert equations(74) == equations(3)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("multichannel", {"patch_critics": 2 * np.log(2), "critic_fooling": np.log(2)}),
        ("dense_gan", {"critic": 2 * np.log(2)}),
        ("wgan_gp", {"critic": 0, "penalty": 1}),
    ],
)
def test_terms_and_the_skip_with_all_weights_zero(name, wanted):
    method, stacks = untrained_augmenter(name)
    params, batch = jax.tree.map(jnp.zeros_like, param_shapes(method, stacks)), stacks.draw(KEYS)
    terms = jax.jit(method.phases[0].stages[0].terms)(params, batch, KEYS)
    assert {n: terms[n].value for n in wanted} == pytest.approx(wanted, abs=1e-5)
    skipped = batch.values[..., :1] * (name == "multichannel")
    np.testing.assert_array_equal(jax.jit(method.sample)(params, batch, KEYS), skipped.repeat(3, 2))


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 4), (3, 4), (3, 1)])
def test_convolutions_agree_with_scipy(inputs, outputs):
    x, kernel = RNG.normal(size=(12, 1, inputs)), RNG.normal(size=(5, inputs, outputs))
    params = {"params": {"kernel": kernel, "bias": np.ones(outputs)}}
    wanted = np.hstack([signal.correlate(x[:, 0], w.T, "valid") for w in kernel.T]) + 1
    found = multichannel.Conv(outputs, 5).apply(params, x)[:, 0]
    np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_elu_and_its_two_derivatives():
    ours, theirs, x = multichannel.elu, jax.nn.elu, jnp.array([-3.0, -0.5, 0.5, 100.0])
    for _ in range(3):
        np.testing.assert_allclose(jax.vmap(ours)(x), jax.vmap(theirs)(x), atol=1e-6)
        ours, theirs = jax.grad(ours), jax.grad(theirs)


def test_partners_are_other_series_of_the_class_and_all_occur():
    classes = np.array([1, 0, 1, 0, 2, 0])
    stacks = jax.device_put(Stacks.of(np.arange(6)[:, None], classes, 3))
    drawn = np.asarray(stacks.draw(jax.random.split(KEYS[0], 500)).values)[:, 0]
    pairs = {(first, other) for first, *others in drawn for other in others}
    assert pairs == {(0, 2), (2, 0), (4, 4)} | {
        (a, b) for a in (1, 3, 5) for b in (1, 3, 5) if a != b
    }


def test_the_energy_score_is_least_at_the_right_spread():
    real, fake = RNG.normal(size=(2, 4000, 3, 5))
    assert np.argmin([energy_score(real, s * fake).mean() for s in (0, 0.7, 1, 1.4)]) == 2


@pytest.mark.parametrize("count", [200, 4])
def test_frechet_distance_agrees_with_its_formula(count):
    a, b = RNG.normal(size=(count, 6)), RNG.normal(size=(count, 6)) @ RNG.normal(size=(6, 6)) + 1
    x, y = np.cov(a.T), np.cov(b.T)
    roots = np.sqrt(linalg.eigvals(x @ y).real.clip(0)).sum()
    wanted = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(x + y) - 2 * roots
    assert frechet_distance(a, b) == pytest.approx(wanted, rel=1e-4)

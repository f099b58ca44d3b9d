"""Ways to take one part out of the default recipe, from outside it."""

import contextlib
from collections.abc import Callable, Iterator
from unittest import mock

from fetsgan_jax import methods
from fetsgan_jax.data import clock, order, warps
from fetsgan_jax.data import column_codec as columns
from fetsgan_jax.fitting import channel_facts, flow
from fetsgan_jax.methods.base import Method, Update


def _changed(change: Callable[[Method], Method]) -> contextlib.AbstractContextManager:
    def changed(entry: methods.Entry) -> methods.Entry:
        return entry._replace(build=lambda *arguments: change(entry.build(*arguments)))

    recipes = {name: changed(methods.METHODS[name]) for name in ("streams", "shapes")}
    return mock.patch.dict(methods.METHODS, recipes)


def _phases(*names: str) -> contextlib.AbstractContextManager:
    return _changed(lambda m: m._replace(phases=tuple(p for p in m.phases if p.name not in names)))


def _terms(*names: str) -> contextlib.AbstractContextManager:
    def update(u: Update) -> Update:
        return u._replace(loss={n: 0.0 if n in names else weight for n, weight in u.loss.items()})

    def change(method: Method) -> Method:
        phases = (
            p._replace(
                stages=tuple(s._replace(updates=tuple(map(update, s.updates))) for s in p.stages)
            )
            for p in method.phases
        )
        return method._replace(phases=tuple(phases))

    return _changed(change)


@contextlib.contextmanager
def _encoder() -> Iterator[None]:
    """Codes are never learned: what is left is a plain GAN."""
    with _phases("autoencoder", "prior"), _terms("fat", "squared_error", "latent_fooling"):
        yield


def _network() -> contextlib.AbstractContextManager:
    """The filter keeps its linear part, with errors of one fixed shape."""
    return _terms("nll", "mean_moves", "sizes", "coupling", "prior")


WITHOUT: dict[str, Callable[[], contextlib.AbstractContextManager]] = {
    "nothing": contextlib.nullcontext,
    "fat": lambda: _terms("fat"),
    "encoder": _encoder,
    "adversarial_phase": lambda: _phases("fetsgan"),
    "network": _network,
    "all_rows": lambda: _phases("all rows"),
    "price_of_moves": lambda: _terms("mean_moves"),
    "sizes": lambda: _terms("sizes"),
    "repayment": lambda: mock.patch.object(flow, "REPAYMENT_ROWS", float("inf")),
    "common_factor": lambda: mock.patch.object(flow, "common_shocks", lambda changes: None),
    "watching": lambda: _changed(
        lambda m: m._replace(phases=tuple(p._replace(stopping=None) for p in m.phases))
    ),
    "order": lambda: mock.patch.object(
        columns, "link_columns", lambda t, v, _: order.link_columns(t, v, ())
    ),
    "atoms": lambda: mock.patch.object(warps, "MAX_ATOMS", 0),
    "repeats": lambda: mock.patch.object(channel_facts, "LEAST_REPEATS", 1.0),
    "calendar": lambda: mock.patch.object(clock, "_periods", lambda series: []),
    "squared_error": lambda: _terms("squared_error"),
    "code_divergence": lambda: _terms("code_divergence"),
    "learned_prior": lambda: _phases("prior"),
    "spacing": lambda: _changed(lambda method: method._replace(calibrate=None)),
}

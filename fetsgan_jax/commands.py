"""What each `fetsgan` command does. JAX is imported only once the input has passed its checks."""

import dataclasses
import hashlib
import json
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import fetsgan_jax
from fetsgan_jax.config import identity
from fetsgan_jax.data.options import Options
from fetsgan_jax.data.table import writing
from fetsgan_jax.data.table.description import describe, details, overview
from fetsgan_jax.data.table.understanding import understand
from fetsgan_jax.errors import InputError
from fetsgan_jax.files import check_replaceable


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _stated(given: Namespace) -> dict[str, Any]:
    """The reading options that were given."""
    return {name: x for name, x in vars(Options.within(vars(given))).items() if x}


def inspect(given: Namespace) -> None:
    facts = describe(understand(given.data, Options.within(vars(given))))
    print(
        json.dumps(facts, indent=1) if given.json else "\n".join(overview(facts) + details(facts))
    )


def _fit_into(given: Namespace, facts: object, train: Callable[..., Any]) -> str:
    """Writes `train(workdir, began, say)` to --out, unless it holds a fit of the same `facts`."""
    from fetsgan_jax import hosts, runtime, storage

    runtime.set_up()
    out, run = given.out.expanduser(), hashlib.sha256(repr(facts).encode()).hexdigest()[:12]
    finished = (out / "description.json").is_file() and not given.force
    if finished and storage.read_description(out).get("training", {}).get("run") == run:
        print(f"{out} holds this fit already.")
    else:
        storage.check_model_target(out, given.force, [given.data])
        # Beside the model, which must stay as it is until its successor is whole.
        workdir = out.resolve().with_name(f"{out.resolve().name}.training-{run}")
        model = train(workdir, given.began, partial(print, flush=True))
        dataclasses.replace(model, training=model.training | {"run": run}).save(
            out, force=given.force
        )
        if hosts.leads():
            shutil.rmtree(workdir, ignore_errors=True)
    return shlex.quote(str(out))


def fit(given: Namespace) -> None:
    table = understand(given.data, Options.within(vars(given)))
    from fetsgan_jax import workflow

    config = workflow.user_config(given.window, given.minutes, given.steps, given.seed)
    facts = identity(table.series.fingerprint(), config), table.layout
    out = _fit_into(given, facts, partial(workflow.fit_and_check, table, config))
    print(f"Next: fetsgan sample {out} --out synthetic.csv")


def augment_fit(given: Namespace) -> None:
    from fetsgan_jax.augment.workflow import fit_and_check, read
    from fetsgan_jax.workflow import user_config

    config = user_config(None, given.minutes, given.steps, given.seed, given.channels)
    data, reading = read(given.data, given.label, _stated(given))
    facts = identity(data.fingerprint(), config), reading
    out = _fit_into(given, facts, partial(fit_and_check, data, reading, config))
    print(f"Next: fetsgan augment apply {out} {shlex.quote(str(given.data))} --out channels.npy")


def augment_apply(given: Namespace) -> None:
    out = given.out.expanduser()
    writing.check_target(out, given.force, [given.data, given.model / "description.json"])
    from fetsgan_jax import runtime
    from fetsgan_jax.augment.augmenter import Augmenter, write

    runtime.set_up()
    model = Augmenter.load(given.model.expanduser())
    data = model.read(given.data, **_stated(given))
    stacks = model.stack(data.values, given.seed)
    write(out, data, stacks)
    wrote = f"Wrote {len(stacks):,} series of {stacks.shape[2]} channels to {out}."
    print(*data.notes, wrote, sep="\n")


def sample(given: Namespace) -> None:
    out = given.out.expanduser()
    writing.check_target(
        out, given.force, [given.after, given.like, given.model / "description.json"]
    )
    if wrong := [pair for pair in given.given if "=" not in pair]:
        raise InputError(f"Cannot read --given {wrong[0]}. Write it as COLUMN=VALUE.")
    from fetsgan_jax import runtime
    from fetsgan_jax.model import Model

    runtime.set_up()
    model = Model.load(given.model.expanduser())
    layout = dataclasses.replace(
        model.layout, options=dataclasses.replace(model.layout.options, **_stated(given))
    )
    rows = dataclasses.replace(model, layout=layout).write(
        out,
        given.count,
        given.length,
        given=dict(pair.split("=", 1) for pair in given.given),
        after=given.after,
        like=given.like,
        start=given.start,
        seed=given.seed,
        force=given.force,
    )
    print(f"Wrote {rows:,} synthetic rows to {out}.")
    if out.suffix.lower() == ".npy":
        print(f"Its last axis holds: {', '.join(model.columns)}.")
    if withheld := [column.name for column in layout.columns if column.kind == "withheld"]:
        print(f"Withheld, and so blank: {', '.join(withheld)}.")
    if given.like:
        print(
            "These series are near real ones by design, and have their times. Share them with care."
        )


def evaluate(given: Namespace) -> None:
    if given.out:
        check_replaceable(given.out, given.force, [given.real, given.synthetic, given.holdout])
    options = vars(Options.within(vars(given)))
    found = fetsgan_jax.evaluate(
        given.real, given.synthetic, given.holdout, published=given.published, **options
    )
    print(json.dumps(found.to_dict(), indent=1) if given.json else found)
    if given.out:
        found.to_html(given.out, show_real=given.show_real)
        _say(f"Wrote {given.out}.")
    elif not given.json:
        _say("--out report.html writes every score, with pictures.")

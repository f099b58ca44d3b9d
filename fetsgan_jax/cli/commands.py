"""What each `fetsgan` command does. JAX is imported only once the input has passed its checks."""

import dataclasses
import json
import shlex
import sys
from argparse import Namespace
from functools import partial
from typing import Any

import fetsgan_jax
from fetsgan_jax.config import user_config
from fetsgan_jax.errors import InputError
from fetsgan_jax.evaluation.flags import named_flags
from fetsgan_jax.io import writing
from fetsgan_jax.io.files import check_replaceable
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.description import describe, details, overview
from fetsgan_jax.schema.table import read_table
lazy from fetsgan_jax import api, runtime
lazy from fetsgan_jax.augment.augmenter import Augmenter, write
lazy from fetsgan_jax.augment.variants import as_rows, variants
lazy from fetsgan_jax.data.instances import read_instances
lazy from fetsgan_jax.fitting.augmenter import AugmenterTask
lazy from fetsgan_jax.fitting.generator import GeneratorTask
lazy from fetsgan_jax.model import Model
lazy from fetsgan_jax.storage.loading import load


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _stated(given: Namespace) -> dict[str, Any]:
    """The reading options that were given."""
    return {name: x for name, x in vars(Options.within(vars(given))).items() if x}


def inspect(given: Namespace) -> None:
    """Prints how a file is read."""
    facts = describe(read_table(given.data, Options.within(vars(given))))
    print(
        json.dumps(facts, indent=1) if given.json else "\n".join(overview(facts) + details(facts))
    )


def _fit_into(given: Namespace, task: Any, config: Any) -> str:
    """Fits the task into --out, and gives that path as a shell would need it."""
    runtime.set_up()
    out, say = given.out.expanduser(), partial(print, flush=True)
    api.fit_into(
        out,
        task,
        config,
        given.began,
        say,
        force=given.force,
        inputs=[given.data],
        reading=_stated(given),
    )
    return shlex.quote(str(out))


def fit(given: Namespace) -> None:
    """Trains a generator into a folder."""
    config = user_config(given.window, given.minutes, given.steps, given.seed)
    table = read_table(given.data, Options.within(vars(given)))

    out = _fit_into(given, GeneratorTask(table), config)
    print(f"Next: fetsgan sample {out} --out synthetic.csv")


def augment_fit(given: Namespace) -> None:
    """Trains an augmenter into a folder."""
    config = user_config(None, given.minutes, given.steps, given.seed, given.channels)
    task = AugmenterTask.read(given.data, given.label, _stated(given), config.data.holdout)
    out = _fit_into(given, task, config)
    print(f"Next: fetsgan augment apply {out} {shlex.quote(str(given.data))} --out channels.npy")


def augment_apply(given: Namespace) -> None:
    """Writes the given series with more channels."""
    out = given.out.expanduser()
    writing.check_target(out, given.force, [given.data, given.model / "description.json"])

    model = load(given.model.expanduser(), {"augmenter": Augmenter})
    data = model.read(given.data, **_stated(given))
    stacks = model.stack(data.values, given.seed)
    write(out, data, stacks)
    wrote = f"Wrote {len(stacks):,} series of {stacks.shape[2]} channels to {out}."
    print(*data.notes, wrote, sep="\n")


def augment_vary(given: Namespace) -> None:
    """Writes variants of the given series."""
    out = given.out.expanduser()
    writing.check_target(out, given.force, [given.data])

    data = read_instances(given.data, Options.of(_stated(given)), given.label)
    found = variants(data, given.copies, given.seed, keep_timing=given.keep_timing)
    bare = out.suffix.lower() == ".npy"
    writing.write_whole(out, found.values if bare else as_rows(found, given.copies))
    wrote = f"Wrote {len(found.values):,} series to {out}."
    print(*data.notes, f"{wrote} Each is near a real one, so guard them as those.", sep="\n")


def sample(given: Namespace) -> None:
    """Writes synthetic rows, and says what is withheld from them or real in them."""
    out = given.out.expanduser()
    writing.check_target(
        out, given.force, [given.after, given.like, given.known, given.model / "description.json"]
    )
    if wrong := [pair for pair in given.given if "=" not in pair]:
        raise InputError(f"Cannot read --given {wrong[0]}. Write it as COLUMN=VALUE.")

    if len(fixed := dict(pair.split("=", 1) for pair in given.given)) < len(given.given):
        raise InputError("--given names a column twice. Sample once for each of its values.")
    model = load(given.model.expanduser(), {"generator": Model})
    schema = dataclasses.replace(
        model.schema, options=dataclasses.replace(model.schema.options, **_stated(given))
    )
    rows = dataclasses.replace(model, schema=schema).write(
        out,
        given.count,
        given.length,
        given=fixed,
        after=given.after,
        like=given.like,
        known=given.known,
        start=given.start,
        quantiles=given.quantiles,
        seed=given.seed,
        force=given.force,
    )
    print(f"Wrote {rows:,} synthetic row{'s' * (rows != 1)} to {out}.")
    if out.suffix.lower() == ".npy":
        print(f"Its last axis holds: {', '.join(model.columns)}.")
    if withheld := [column.name for column in schema.written if column.kind == "withheld"]:
        print(f"Withheld, and so blank: {', '.join(withheld)}.")
    if given.known:
        print(
            f"They hold the filled cells of {given.known} as they are, so guard them as that file."
        )
    if given.after and model.synthesizer.entities:
        print(f"They hold the real ids and static values of {given.after}.")
    if given.like:
        print(
            "These series are near real ones by design, and have their times. Share them with care."
        )


def evaluate(given: Namespace) -> None:
    """Prints the verdict and writes the page. Only then does it fail on a flag."""
    fail_on = () if given.fail_on is None else named_flags(given.fail_on)
    if given.out:
        check_replaceable(given.out, given.force, [given.real, given.synthetic, given.holdout])
    options = vars(Options.within(vars(given)))
    found = fetsgan_jax.evaluate(
        given.real, given.synthetic, given.holdout, published=given.published, **options
    )
    print(json.dumps(found.to_dict(), indent=1) if given.json else found)
    if given.out:
        found.to_html(given.out, show_real=given.show_real, force=given.force)
        _say(f"Wrote {given.out}.")
    elif not given.json:
        _say("--out report.html writes every score, with pictures.")
    found.fail_on(fail_on)

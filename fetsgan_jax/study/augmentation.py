"""The multichannel paper's table and plots, and whether the channels help a classifier.

The same command again resumes.
"""

import argparse
import dataclasses
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from fetsgan_jax import runtime
from fetsgan_jax.api import train_model
from fetsgan_jax.augment.augmenter import Augmenter
from fetsgan_jax.augment.variants import variants
from fetsgan_jax.config import augment_config, default_config, multichannel_config
from fetsgan_jax.data.instances import Instances, folds_of, read_instances
from fetsgan_jax.data.stack_scales import OwnRange
from fetsgan_jax.errors import exit_status
from fetsgan_jax.evaluation.channels import measure, real_stacks
from fetsgan_jax.evaluation.classifier import classify
from fetsgan_jax.fitting.augmenter import AugmenterTask
from fetsgan_jax.fitting.generator import GeneratorTask
from fetsgan_jax.io.arrays import frame_of_entities
from fetsgan_jax.io.files import atomic
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.table import read_table
from fetsgan_jax.study import figures
from fetsgan_jax.study.tables import write_table

METHODS = {
    "dense_gan": "Dense GAN",
    "conv_gan": "Convolutional discriminator",
    "wgan_gp": "WGAN-GP",
    "multichannel": "The paper's",
    "augment": "Our default",
}
ROWS = METHODS | {"repeated": "Input repeated", "real": "Real partners"}
SETS = ("traces", "GunPoint", "ItalyPowerDemand", "ArrowHead")
FOLDS, CHANNELS, EXAMPLES = 5, 3, 6000  # a classifier's training set is drawn up to this size
PUBLISHED_EPOCHS = 139  # on 1,440 traces, as many updates as the paper's 15 on its 13,300
Labelled = tuple[np.ndarray, np.ndarray]  # series and their classes


@dataclasses.dataclass(frozen=True)
class Study:
    data: Path
    out: Path
    repeats: int
    epochs: int
    steps: int  # for every model, in place of its own budget

    def split(self, name: str, seed: int) -> tuple[Instances, np.ndarray]:
        """The series, and which are held out."""
        if name == "traces":
            traces = read_instances(self.data / "tor_traces.tar.gz", Options())
            scaled = dataclasses.replace(traces, values=OwnRange().encode(traces.values))
            return scaled, folds_of(traces.classes, FOLDS) == seed % FOLDS
        train, test = (
            read_instances(self.data / "ucr" / f"{name}_{part}.ts", Options())
            for part in ("TRAIN", "TEST")
        )
        both = Instances(np.r_[train.values, test.values], pd.concat([train.about, test.about]))
        return both, np.arange(len(both.values)) >= len(train.values)

    def augmenter(self, name: str, method: str, seed: int, train: Instances) -> Augmenter:
        config = augment_config() if method == "augment" else multichannel_config()
        config.update(method=method, seed=seed)
        config.augment.epochs, config.train.steps = self.epochs, self.steps
        print(f"{METHODS[method]} on {name}, seed {seed}.", file=sys.stderr)
        return train_model(AugmenterTask(train), config, self.out / name / f"{method}-{seed}")

    def channel_scores(self, fold: int) -> pd.DataFrame:
        data, held = self.split("traces", fold)
        inputs = data.values[held]
        models = {m: self.augmenter("traces", m, fold, data.take(~held)) for m in METHODS}
        stacks = {method: model.stack(inputs, fold) for method, model in models.items()}
        stacks["repeated"] = inputs[..., None].repeat(CHANNELS, 2)
        found = measure(data, held, stacks, fold)
        if not fold:
            stacks["real"] = real_stacks(inputs, data.classes[held], CHANNELS)
            del stacks["repeated"]
            picture = figures.channels({ROWS[name]: x for name, x in stacks.items()}, inputs)
            picture.savefig(self.out / "channels.png", dpi=80)
        rows = {
            label: {f"Fréchet {i + 1}": x for i, x in enumerate(found[name].frechet)}
            | {
                "Diversity": found[name].distance.mean() / found["real"].distance.mean(),
                "Class kept": found[name].class_kept.mean(),
                "Autocorrelation": found[name].autocorrelation.mean(),
                "… of changes": found[name].change_autocorrelation.mean(),
            }
            for name, label in ROWS.items()
            if name in found
        }
        return pd.DataFrame(rows).T

    def extra_series(self, name: str, seed: int, train: Instances) -> dict[str, Labelled]:
        """Half a classifier's examples, from each source."""
        frame, classes = frame_of_entities(list(train.values)), np.unique(train.classes)
        steps, count = train.values.shape[1], EXAMPLES // 2
        frame["label"] = train.classes.repeat(steps)
        config = default_config()
        config.seed, config.data.window, config.train.steps = seed, steps, self.steps
        table = read_table(frame, Options(categories=("label",)))
        model = train_model(GeneratorTask(table), config, self.out / name / f"default-{seed}")
        each = count // len(classes)
        fresh = [model.sample(each, steps, given={"label": c}, seed=c)["c0"] for c in classes]
        near = model.sample(count, like=frame, seed=seed)["c0"]
        vary = partial(variants, train, -(-count // len(train.values)), seed)
        in_turn = np.resize(train.classes, count)
        return {
            "(e) Extra series from `sample`": (
                np.reshape(fresh, (-1, steps)),
                classes.repeat(each),
            ),
            "(e) Extra series from `sample --like`": (np.reshape(near, (-1, steps)), in_turn),
            "(e) Extra series from `augment vary`": (vary().values[:count], in_turn),
            "(e) The same with `--keep-timing`": (vary(keep_timing=True).values[:count], in_turn),
        }

    def accuracies(self, name: str, seed: int) -> pd.DataFrame:
        data, held = self.split(name, seed)
        train, test, rng = data.take(~held), data.values[held], np.random.default_rng(seed)
        model = self.augmenter(name, "augment", seed, train)
        picks = np.resize(np.arange(len(train.values)), EXAMPLES)
        x, y = train.values[picks], train.classes[picks]
        rounds = range(-(-EXAMPLES // len(train.values)))
        real = [real_stacks(train.values, train.classes, CHANNELS, i) for i in rounds]
        stacked = np.concatenate(real)[:EXAMPLES]
        # Scaled about the mean series, and to the spread about it, which is all that tells classes.
        usual, spread = x.mean(0), (x - x.mean(0)).std()
        jittered = usual + (x - usual) * rng.normal(1, 0.1, (EXAMPLES, 1))
        jittered += rng.normal(0, 0.03 * spread, x.shape)
        single, generated = test[..., None], model.stack(test, seed)
        repeated = single.repeat(CHANNELS, 2)
        trials = {
            "(a) The single channel": (x[..., None], y, single),
            "(b) It repeated": (x[..., None].repeat(CHANNELS, 2), y, repeated),
            "(c) Jitter and scaling": (jittered[..., None], y, single),
            "(d) Generated channels": (model.stack(x, seed), y, generated),
            **{
                row: (np.r_[extra, x][:EXAMPLES, :, None], np.r_[classes, y][:EXAMPLES], single)
                for row, (extra, classes) in self.extra_series(name, seed, train).items()
            },
            "(f) Real stacks, tested on generated channels": (stacked, y, generated),
            "(f) Real stacks, tested on the input repeated": (stacked, y, repeated),
        }
        right = {k: classify(*given, seed) == data.classes[held] for k, given in trials.items()}
        return pd.DataFrame({name: {k: 100 * hits.mean() for k, hits in right.items()}})

    def repeated(self, stem: str, run: Callable[[int], pd.DataFrame]) -> pd.DataFrame:
        """Each repeat's table, one under another. Those that are done are read back."""
        paths = [self.out / "scores" / f"{stem}-{seed}.csv" for seed in range(self.repeats)]
        for seed, path in enumerate(paths):
            if not path.exists():
                found = run(seed)
                with atomic(path) as file:
                    found.to_csv(file)
        return pd.concat(pd.read_csv(path, index_col=0) for path in paths)

    def table(self, runs: pd.DataFrame, caption: str, stem: str, digits: int) -> str:
        groups = runs.groupby(level=0, sort=False)
        means, margins = groups.mean(), groups.sem() * stats.t.ppf(0.975, self.repeats - 1)
        means.join(margins.add_suffix(" ±")).round(5).to_csv(self.out / f"{stem}.csv")
        form = f"{{:.{digits}f}}".format
        shown = means.map(form) + margins.map(lambda x: f" ± {form(x)}" * pd.notna(x))
        caption += f" Means of {self.repeats}, with 95% intervals."
        return write_table(shown.rename_axis(" ").reset_index(), caption, self.out / stem)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m fetsgan_jax.study.augmentation", None, __doc__)
    add = parser.add_argument
    add("--data", type=Path, default=Path("data"), help="folder of the data sets")
    add("--out", type=Path, default=Path("runs", "study-augmentation"))
    add("--parts", nargs="+", choices=["table", *SETS], default=["table", *SETS])
    add("--repeats", type=int, choices=range(1, FOLDS + 1), default=FOLDS, help="folds and seeds")
    add(
        "--epochs",
        type=int,
        default=PUBLISHED_EPOCHS,
        help="of the paper's method and its baselines",
    )
    add("--steps", type=int, default=0, help="a few for every model, to try the command")
    given = parser.parse_args(argv)

    def run() -> None:
        runtime.set_up()
        study = Study(given.data, given.out, given.repeats, given.epochs, given.steps)
        if "table" in given.parts:
            runs = study.repeated("channels", study.channel_scores)
            print(study.table(runs, "Held-out fifths of the traces.", "channels", 3))
        if sets := [name for name in SETS if name in given.parts]:
            each = [study.repeated(name, partial(study.accuracies, name)) for name in sets]
            print(study.table(pd.concat(each), "Test accuracy in percent.", "classifier", 1))

    return exit_status(run)


if __name__ == "__main__":
    sys.exit(main())

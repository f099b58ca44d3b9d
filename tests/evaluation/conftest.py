import pytest

from fetsgan_jax import runtime
from fetsgan_jax.evaluation import assessment
from fetsgan_jax.evaluation.pairs import prepare
from fetsgan_jax.io.options import Options
from fetsgan_jax.schema.table import read_table


@pytest.fixture(scope="session")
def run_check():
    """Runs one check by its name, which is far quicker than all. Gives its flags and its score."""
    checks, tables = {check.name: check for check in assessment.CHECKS}, {}

    def run(name, real, synthetic, holdout=None, **options):
        if id(real) not in tables:
            tables[id(real)] = real, read_table(real, Options.of(options))
        table = tables[id(real)][1]
        others = [table.schema.read(x) for x in (synthetic, holdout) if x is not None]
        with runtime.own_settings():
            score = checks[name].run(prepare(table.schema, table.rows, *others))
        return checks[name].meaning.flags if score.failed else (), score

    return run

"""All the rules of one table, as a model stores them."""

import dataclasses
import functools
import graphlib
from typing import Any

from fetsgan_jax.errors import InputError
from fetsgan_jax.schema.rules.exceptions import Exceptions
from fetsgan_jax.schema.rules.formulas import Adjustment, Formula, Shares
from fetsgan_jax.schema.rules.limits import Limit
from fetsgan_jax.schema.rules.scales import Scales
from fetsgan_jax.schema.rules.states import Final, NoReturn
from fetsgan_jax.schema.rules.time_limits import TimeLimit

Rule = Formula | Adjustment | Limit | TimeLimit | NoReturn | Final | Scales


@dataclasses.dataclass(frozen=True)
class Rules:
    formulas: list[Formula]  # in the order in which they can be computed
    adjustments: list[Adjustment]
    limits: list[Limit]  # among modelled columns, and between one and the time
    exceptions: list[Exceptions] = dataclasses.field(default_factory=list)
    # The computed columns whose formulas take special values as they are, as a total takes the
    # rent. The others pass over them, as over a code for missing.
    literal: list[str] = dataclasses.field(default_factory=list)
    time_limits: list[TimeLimit] = dataclasses.field(default_factory=list)
    no_returns: list[NoReturn] = dataclasses.field(default_factory=list)
    finals: list[Final] = dataclasses.field(default_factory=list)
    scales: list[Scales] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, rules: list[Rule]) -> Rules:
        """Sorts rules by their kind, and formulas so that each follows those that it reads."""

        def of_kind(kind: Any) -> list[Any]:
            return [rule for rule in rules if isinstance(rule, kind)]

        return cls(
            _in_computing_order(of_kind(Formula)),
            of_kind(Adjustment),
            list(dict.fromkeys(of_kind(Limit))),
            time_limits=of_kind(TimeLimit),
            no_returns=of_kind(NoReturn),
            finals=of_kind(Final),
            scales=of_kind(Scales),
        )

    @functools.cached_property
    def bounds(self) -> dict[str, tuple[float | None, float | None]]:
        """The floor and the ceiling of each column that has either."""
        floors, ceilings = dict[str, float](), dict[str, float]()
        for low, high in ((limit.low, limit.high) for limit in self.limits):
            if isinstance(high, str) and not isinstance(low, str):
                floors[high] = max(low, floors.get(high, low))
            elif isinstance(low, str) and not isinstance(high, str):
                ceilings[low] = min(high, ceilings.get(low, high))
        return {name: (floors.get(name), ceilings.get(name)) for name in floors | ceilings}

    @functools.cached_property
    def tied(self) -> set[str]:
        """The modelled columns that an order or a fixed whole ties to others."""
        wholes = [rule for rule in self.adjustments if isinstance(rule, Shares)]
        groups = [*(limit.columns for limit in self.limits), *(whole.columns for whole in wholes)]
        return {name for names in groups if len(names) > 1 for name in names}

    @functools.cached_property
    def states(self) -> dict[str, list[float]]:
        """The states of each column that has a rule about them."""
        rules: list[NoReturn | Final] = [*self.no_returns, *self.finals]
        return {rule.column: rule.states for rule in rules}

    @functools.cached_property
    def scaled(self) -> dict[str, Scales]:
        """The scales of each column that has several."""
        return {rule.column: rule for rule in self.scales}

    @functools.cached_property
    def derived(self) -> dict[str, Formula]:
        """The formula of each computed column."""
        return {formula.column: formula for formula in self.formulas}

    @property
    def listed(self) -> list[Rule]:
        """Every rule, in the order in which they are shown."""
        return [
            *self.formulas,
            *self.adjustments,
            *self.time_limits,
            *self.no_returns,
            *self.finals,
            *self.scales,
            *self.limits,
        ]

    def relation(self, column: str) -> Formula | None:
        """The formula that gives a computed column, or the last of the parts of a whole."""
        wholes = (rule for rule in self.adjustments if isinstance(rule, Shares))
        remainder = next((rule.remainder for rule in wholes if rule.columns[-1] == column), None)
        return self.derived.get(column, remainder)


def columns_of(rule: Any) -> list[str]:
    """The columns that a rule sets or reads."""
    names = [rule.column, *rule.sources] if isinstance(rule, Formula) else rule.columns
    return [name for name in names if not name.startswith("@")]


def _in_computing_order(formulas: list[Formula]) -> list[Formula]:
    by_column = {formula.column: formula for formula in formulas}
    needs = {f.column: [name for name in f.sources if name in by_column] for f in formulas}
    try:
        return [by_column[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        names = ", ".join(dict.fromkeys(error.args[1]))
        raise InputError(f"The rules compute {names} from each other. Leave one out.") from error

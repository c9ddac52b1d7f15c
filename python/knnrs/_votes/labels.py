"""A classifier's targets: its sorted classes, and each row's place among them."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from .._io.require import require, require_array
from .._rows import Floats, Ints
from .._warnings import warn
from .classes import encode, join_labels, merge
from .counting import probabilities, running_winners, winners
from .growing import Growing
from .layout import Votes
from .targets import Targets, as_numbers, growing_weights, weights_from_state

type ClassWeight = str | Mapping[Any, float] | list[Mapping[Any, float]] | None


class Labels(Targets):
    """`encoded` has shape ``(rows, outputs)`` and holds codes: places among the `classes`.

    `classes` and `class_factors` have an array for each output.
    """

    def __init__(
        self,
        classes: list[NDArray[Any]],
        codes: Growing,
        sample_weight: Growing | None,
        class_factors: list[Floats] | None = None,
    ) -> None:
        super().__init__(codes, sample_weight)
        self.classes = classes
        self.class_factors = class_factors
        for output, factors in enumerate(class_factors or ()):
            of_rows = factors.take(self.encoded[:, output])
            self.row_weights = of_rows if self.row_weights is None else of_rows * self.row_weights

    @classmethod
    def of(cls, y: NDArray[Any], sample_weight: Floats | None) -> Self:
        if y.shape[1:] == (1,):
            warn(
                "A column-vector y was passed when a 1d array was expected; use y.ravel().",
                DataConversionWarning,
            )
        classes, codes = zip(*map(encode, y.reshape(len(y), -1).T), strict=True)
        return cls(list(classes), Growing(_side_by_side(codes)), growing_weights(sample_weight))

    @classmethod
    def from_state(cls, state: dict[str, Any], n_rows: int) -> Self:
        columns = []
        for classes, codes in zip(state["classes"], state["codes"], strict=True):
            require_array(classes, "biufUSMmO", (len(classes),), "classes")
            require_array(codes, "u", (n_rows,), "class codes")
            require(codes.max() < len(classes), "a class for each code")
            ranks = encode(classes)[1]
            require((ranks == np.arange(len(classes))).all(), "sorted, distinct classes")
            columns.append(codes.astype(ranks.dtype, copy=False))
        if state["class_weights"] is not None:
            for factors, classes in zip(state["class_weights"], state["classes"], strict=True):
                require_array(factors, "f", classes.shape, "class weights")
                require(as_numbers(factors, "class_weight").min() >= 0, "weights of at least 0")
        return cls(
            list(state["classes"]),
            Growing(_side_by_side(columns)),
            growing_weights(weights_from_state(state, n_rows)),
            state["class_weights"],
        )

    def state(self) -> dict[str, Any]:
        return {
            "sample_weight": self.sample_weight,
            "classes": self.classes,
            "codes": list(self.encoded.T),
            "class_weights": self.class_factors,
        }

    def plus(self, other: Self) -> Self:
        if len(other.classes) != len(self.classes):
            raise ValueError(f"y has {len(other.classes)} outputs, but had {len(self.classes)}")
        old = self.with_classes(other.classes)
        new = other.with_classes(old.classes)
        return type(self)(old.classes, old._encoded.plus(new.encoded), self._joined_weights(other))

    def with_classes(self, more: list[NDArray[Any]]) -> Self:
        """The same rows, among classes that include `more`. Class weights are dropped."""
        classes, new_codes = zip(*map(merge, self.classes, more, strict=True), strict=True)
        codes = self._encoded
        if list(map(len, classes)) != list(map(len, self.classes)):
            columns = list(map(np.take, new_codes, self.encoded.T, strict=True))
            codes = Growing(_side_by_side(columns))
        return type(self)(list(classes), codes, self._sample_weight)

    def with_class_factors(self, factors: list[Floats] | None) -> Self:
        """The same rows, with this weight for each class."""
        return type(self)(self.classes, self._encoded, self._sample_weight, factors)

    def class_totals(self) -> list[NDArray[Any]]:
        """For each output, how many rows, or how much sample weight, each class has."""
        return [
            np.bincount(codes, self.sample_weight, len(classes))
            for classes, codes in zip(self.classes, self.encoded.T, strict=True)
        ]

    def decode(self, encoded: NDArray[Any]) -> NDArray[Any]:
        outputs = enumerate(self.classes)
        return as_columns([classes.take(encoded[..., output]) for output, classes in outputs])

    def elect(self, votes: Votes, tie_break: str) -> list[NDArray[Any]]:
        """For each output, the label that wins each query's vote."""
        return [
            classes.take(winners(_on_output(votes, output), len(classes), tie_break))
            for output, classes in enumerate(self.classes)
        ]

    def shares(self, votes: Votes) -> list[Floats]:
        """For each output, each class's share of each query's vote."""
        return [
            probabilities(_on_output(votes, output), len(classes))
            for output, classes in enumerate(self.classes)
        ]

    def elect_for_each_k(self, votes: Votes, ks: Ints, tie_break: str) -> NDArray[Any]:
        """The codes that the first k votes elect, in shape ``(outputs, ks, queries)``."""
        by_output = [
            running_winners(_on_output(votes, output), len(classes), tie_break)[ks - 1]
            for output, classes in enumerate(self.classes)
        ]
        return np.array(by_output)


def per_output(results: Any) -> Any:
    """A list for several outputs, and its only item for one."""
    return list(results) if len(results) > 1 else results[0]


def as_columns(labels: Any) -> NDArray[Any]:
    """The labels of each output as one array, with a last axis of outputs if there are several."""
    if len(labels) == 1:
        return np.asarray(labels[0])
    return np.moveaxis(join_labels(*(output[None] for output in labels)), 0, -1).copy()


def weigh_classes(
    class_weight: ClassWeight,
    classes: list[NDArray[Any]],
    totals: list[NDArray[Any]],
    all_classes_seen: bool = True,
) -> list[Floats]:
    """For each output, the weight of each class, given its `Labels.class_totals`."""
    if class_weight == "balanced":
        return list(map(_balanced, totals))
    rules: list[Any] = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(rules) != len(classes):
        raise ValueError(f"class_weight needs a dict for each of {len(classes)} outputs")
    return [_as_given(*pair, all_classes_seen) for pair in zip(rules, classes, strict=True)]


def _balanced(totals: NDArray[Any]) -> Floats:
    share = totals.sum() / max(np.count_nonzero(totals), 1)
    factors: Floats = np.divide(share, totals, out=np.ones(len(totals)), where=totals > 0)
    return factors


def _as_given(
    class_weight: Mapping[Any, float], classes: NDArray[Any], all_classes_seen: bool
) -> Floats:
    labels = classes.tolist()
    unknown = class_weight.keys() - set(labels)
    # A class without a weight beside a weight without a class is most likely a misspelling.
    if all_classes_seen and unknown and len(class_weight) - len(unknown) < len(labels):
        raise ValueError(f"class_weight names classes that are not in y: {list(unknown)}")
    factors = as_numbers([class_weight.get(label, 1.0) for label in labels], "class_weight")
    if factors.shape != classes.shape or (factors < 0).any():
        raise ValueError("class_weight must give each class one number of at least 0")
    return factors


def _on_output(votes: Votes, output: int) -> Votes:
    return Votes(votes.targets[..., output], votes.weights, votes.offsets)


def _side_by_side(columns: Any) -> NDArray[Any]:
    joined: NDArray[Any] = columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)
    return joined

"""Times, ratios and Markdown tables as text."""

from collections.abc import Iterable, Iterator, Sequence

Row = Sequence[object]


def three_digits(number: float) -> str:
    return f"{number:#.3g}".removesuffix(".")


def duration(seconds: float) -> str:
    if seconds > 0.9995:
        return f"{three_digits(seconds)} s"
    if seconds > 0.9995e-3:
        return f"{three_digits(seconds * 1e3)} ms"
    return f"{three_digits(seconds * 1e6)} µs"


def times(ratio: float) -> str:
    """Near 1, a second decimal keeps a small loss from reading as a draw."""
    return f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"


def table(rows: Iterable[Row]) -> Iterator[str]:
    """The first row is the header."""
    for number, row in enumerate(rows):
        yield f"| {' | '.join(map(str, row))} |"
        if number == 0:
            yield "|---" * len(row) + "|"


def print_table(rows: Iterable[Row]) -> None:
    """Each line appears as soon as it is measured."""
    for line in table(rows):
        print(line, flush=True)

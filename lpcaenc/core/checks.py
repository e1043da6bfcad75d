"""Checks of settings, shared by the models and the training loop."""

from collections.abc import Collection


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")


def check_integers(minimum: int, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, int) or value < minimum:
            raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}")


def check_numbers(minimum: float, below: float, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, int | float) or not minimum <= value < below:
            raise ValueError(f"{name} must be a number in [{minimum}, {below}); got {value!r}")


def check_heads(width: int, heads: int) -> None:
    check_integers(1, width=width, heads=heads)
    if width % heads:
        raise ValueError(f"width must be a multiple of heads; got width={width} and heads={heads}")

"""Prints each figure beside its target."""


def report(name: str, value: float, unit: str, *, at_most: float | None = None, at_least: float | None = None) -> None:
    verdict = ""
    if at_most is not None:
        verdict = f"target at most {at_most:,.10g}: {'met' if value <= at_most else 'MISSED'}"
    elif at_least is not None:
        verdict = f"target at least {at_least:,.10g}: {'met' if value >= at_least else 'MISSED'}"
    figure = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    print(f"{name:<64}{figure:>12} {unit:<8} {verdict}".rstrip(), flush=True)

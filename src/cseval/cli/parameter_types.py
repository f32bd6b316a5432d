"""The types of options' values that click lacks."""

import json
from typing import Any

import click


class JsonObject(click.ParamType[dict[str, Any]]):
    name = "json"

    def convert(self, value: Any, param: Any, ctx: Any) -> dict[str, Any]:
        try:
            parsed = json.loads(value) if isinstance(value, str) else value
        except ValueError, RecursionError:
            parsed = None
        if not isinstance(parsed, dict):
            self.fail("""write a JSON object, such as '{"enable_thinking": false}'.""")
        return parsed


class Scale(click.ParamType[int | str]):
    name = "N|auto"

    def convert(self, value: Any, param: Any, ctx: Any) -> int | str:
        if value == "auto":
            return "auto"
        if not str(value).isdecimal():
            self.fail(f"write a positive integer or auto, not {value!r}.")
        return click.IntRange(1).convert(value, param, ctx)


class Dollars(click.ParamType[float]):
    name = "USD"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        value = str(value).strip().removeprefix("$")
        return click.FLOAT.convert(value, param, ctx)


class Price(click.ParamType[tuple[float, ...]]):
    name = "INPUT,OUTPUT"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[float, ...]:
        if value.count(",") != 1:
            self.fail("write the input and output prices with a comma between, such as 0.15,0.6.")
        return tuple(Dollars().convert(part, param, ctx) for part in value.split(","))


class SinglePriceCommand(click.Command):
    """click keeps the last value of a repeated option, which would misprice the other models."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, parameters = self.make_parser(ctx).parse_args(list(args))
        if sum(parameter.name == "price" for parameter in parameters) > 1:
            raise click.UsageError(
                "--price applies to every model, so it can be given only once. For a price for "
                "each, use --config FILE, with price = [INPUT, OUTPUT] in each [[models]] table.",
                ctx,
            )
        return super().parse_args(ctx, args)

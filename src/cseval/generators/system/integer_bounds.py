"""Which calls bypass a C bounds check: promotion, truncation, wraparound and signedness."""

import operator
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from cseval.core.question import Difficulty
from cseval.generators.bilingual_text import format_code_block
from cseval.generators.multiple_answer import Case, build_answer, explain_cases, sample_four_cases
from cseval.generators.types import BilingualText, GeneratedQuestion, Generator


class Type(NamedTuple):
    name: str
    bits: int
    signed: bool

    def wrap_value(self, value: int) -> int:
        half = self.signed << (self.bits - 1)
        return (value + half) % (1 << self.bits) - half


_INT, _SIZE = Type("int", 32, True), Type("size_t", 64, False)
_SHORTS = [Type("short", 16, True), Type("uint16_t", 16, False)]
_TYPES = [*_SHORTS, _INT, Type("uint32_t", 32, False)]
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, ">": operator.gt}
_CAPACITY = "sizeof(buf)"

# A literal, a name, or two of these around an operator.
Expression = int | str | tuple["Expression", str, "Expression"]
Scope = dict[str, tuple[Type, int]]


class Function(NamedTuple):
    size: int
    # The size of one item, which decides the counts at which a length wraps.
    unit: int
    parameters: dict[str, Type]
    variables: list[tuple[Type, str, Expression]]
    guards: list[Expression]
    length: Expression

    def format_lines(self) -> list[str]:
        parameters = ", ".join(f"{kind.name} {name}" for name, kind in self.parameters.items())
        start = "buf + off" if "off" in self.parameters else "buf"
        return [
            f"char buf[{self.size}];",
            f"void wipe({parameters}) {{",
            *(
                f"  {kind.name} {name} = {_format_expression(value)};"
                for kind, name, value in self.variables
            ),
            *(f"  if ({_format_expression(guard)}) return;" for guard in self.guards),
            f"  memset({start}, 0, {_format_expression(self.length)});",
            "}",
        ]


def _format_expression(expression: Expression) -> str:
    # Every tree here already follows C's precedence, so none needs brackets.
    return (
        " ".join(map(_format_expression, expression))
        if isinstance(expression, tuple)
        else str(expression)
    )


def _evaluate_expression(expression: Expression, scope: Scope) -> tuple[Type, int]:
    if isinstance(expression, int):
        return _INT, expression
    if isinstance(expression, str):
        return scope[expression]
    (first, left), (second, right) = (
        _evaluate_expression(expression[0], scope),
        _evaluate_expression(expression[2], scope),
    )
    # The usual arithmetic conversions: at least int, then the wider, then the unsigned.
    kind = max(_INT, first, second, key=lambda c_type: (c_type.bits, not c_type.signed))
    result = _OPERATORS[expression[1]](kind.wrap_value(left), kind.wrap_value(right))
    if kind.signed and kind.wrap_value(result) != result:
        raise OverflowError
    return kind, kind.wrap_value(result)


def _sample_function(rng: Random, difficulty: Difficulty) -> Function:
    size, header = rng.randrange(64, 1000, 4), rng.randrange(4, 40, 2)
    unit = 1 if difficulty == "easy" else rng.choice([2, 4, 8, 12])
    limits: list[Expression] = [size, _CAPACITY]
    limit = rng.choice(limits)
    first, second, third = rng.choices(_TYPES, k=3)
    parameters = {"n": rng.choice(_TYPES)}
    if difficulty == "easy":
        variables: list[tuple[Type, str, Expression]] = [(first, "len", ("n", "+", header))]
        length: Expression = rng.choice(["n", "n", "len"])
        return Function(size, unit, parameters, variables, [("len", ">", limit)], length)

    parameters = {"off": rng.choice(_TYPES), **parameters}
    product: Expression = ("n", "*", unit)
    variables = [(first, "len", product)]
    total: Expression = "len"
    guards: list[Expression] = []
    if difficulty == "hard":
        variables.append((second, "total", ("len", rng.choice("+-"), header)))
        total = "total"
        extras: list[Expression] = [("off", ">", size), (0, ">", "off"), (header, ">", "len")]
        guards += rng.sample(extras, rng.randint(1, 2))
    if rng.random() < 0.5:
        variables.append((third, "room", (limit, "-", "off")))
        guards.append((total, ">", "room"))
    else:
        variables.append((third, "end", ("off", "+", total)))
        guards.append(("end", ">", rng.choice(limits)))
    lengths = ["len", total, product]
    return Function(size, unit, parameters, variables, guards, rng.choice(lengths))


def _evaluate_call(function: Function, arguments: dict[str, int]) -> Case | None:
    """None if the call has undefined behavior or a zero length."""
    scope: Scope = {name: (function.parameters[name], value) for name, value in arguments.items()}
    scope[_CAPACITY] = _SIZE, function.size
    label = f"wipe({', '.join(map(str, arguments.values()))})"
    try:
        for kind, name, expression in function.variables:
            scope[name] = kind, kind.wrap_value(_evaluate_expression(expression, scope)[1])
        state = ", ".join(f"{name} = {scope[name][1]}" for _, name, _ in function.variables)
        for guard in function.guards:
            if _evaluate_expression(guard, scope)[1]:
                test = _format_expression(guard)
                reason = BilingualText(
                    f"{state}; it returns at {test}", f"{state}；因 {test} 成立而返回"
                )
                return Case(label, False, reason)
        length = _SIZE.wrap_value(_evaluate_expression(function.length, scope)[1])
    except OverflowError:
        return None
    start = arguments.get("off", 0)
    outside = start < 0 or start + length > function.size
    reason = BilingualText(
        f"{state}; no check fires, and {length} bytes at offset {start} "
        + ("go outside buf" if outside else "fit"),
        f"{state}；检查均未触发，从偏移 {start} 写 {length} 字节，"
        + ("越界" if outside else "未越界"),
    )
    return Case(label, outside, reason) if length else None


def _sample_cases(rng: Random, function: Function) -> Iterator[Case]:
    """Safe and overflowing calls share one distribution: near a limit or a wraparound."""
    size, unit = function.size, function.unit
    for _ in range(24):
        arguments = {}
        for name, kind in function.parameters.items():
            scale = unit if name == "n" else 1
            edge = rng.choice([0, 0, 1 << 15, 1 << 16, 1 << 16, 1 << 32])
            offset = rng.choice([rng.randint(-40, 40), rng.randrange(size + 40)])
            arguments[name] = kind.wrap_value((edge + offset) // scale)
        if case := _evaluate_call(function, arguments):
            yield case


def _generate_question(rng: Random, difficulty: Difficulty) -> GeneratedQuestion:
    function = _sample_function(rng, difficulty)
    code = format_code_block(function.format_lines())
    question = BilingualText(
        "This C code is built with GCC for x86-64 Linux: short has 16 bits, int 32 and size_t 64, "
        f"and conversion to a signed type wraps.{code}"
        "Which calls get past the checks and ask memset to write outside buf?",
        "以下 C 代码用 GCC 为 x86-64 Linux 编译：short 为 16 位，int 为 32 位，size_t 为 64 位，"
        f"转换为有符号类型时按补码回绕。{code}哪些调用会通过检查，并让 memset 写到 buf 之外？",
    )
    cases = sample_four_cases(rng, _sample_cases(rng, function))
    return GeneratedQuestion(question, build_answer(cases), explain_cases(cases))


INTEGER_BOUNDS = Generator(
    name="integer-bounds",
    version=1,
    subcategory="software-security",
    level="ability",
    skill="code-analysis",
    scenario="vulnerability-analysis",
    topic="Integer conversions in bounds checks",
    source="ISO/IEC 9899:2018, section 6.3.1; CWE-190, CWE-195 and CWE-197",
    generate_question=_generate_question,
)

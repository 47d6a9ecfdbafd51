"""Arithmetic on a parsed expression. Nothing is ever evaluated as code."""

from __future__ import annotations

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Union

Number = Union[Fraction, float]

MAX_DIGITS = 4000
PLACES = 8
MAX_FACTORIAL = 1400  # 3,799 digits
CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e, "tau": math.tau}
SPELLINGS = {"×": "*", "·": "*", "÷": "/", "−": "-", "^": "**", "math.": "", " of ": "*", " mod ": "%"}


def power(base: Number, exponent: Number) -> Number:
    size = max(abs(base.numerator), base.denominator) if isinstance(base, Fraction) else 1
    can_be_exact = math.log10(size) * math.fabs(exponent) <= MAX_DIGITS
    result = base**exponent if can_be_exact else float(base) ** float(exponent)
    if isinstance(result, complex):
        raise ValueError("the result is not a real number")
    return result


def factorial(number: Number) -> int:
    if number != int(number) or not 0 <= number <= MAX_FACTORIAL:
        raise ValueError(f"factorial takes a whole number from 0 to {MAX_FACTORIAL}")
    return math.factorial(int(number))


def round_half_up(number: Number, places: Number = 0) -> Fraction:
    scale = Fraction(10) ** max(-100, min(100, int(places)))
    rounded = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / scale
    return -rounded if number < 0 else rounded


def trigonometric(function: Callable[[float], float]) -> Callable[[Number], float]:
    """pi is not exact, so sin(pi) is nearly 0 and tan(pi/2) is merely huge."""

    def exact(angle: Number) -> float:
        result = function(float(angle))
        if abs(result) > 1e15:
            raise ZeroDivisionError
        return 0.0 if abs(result) < 1e-15 < math.fabs(angle) else result

    return exact


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FROM_MATH = ("sqrt", "floor", "ceil", "exp", "log", "log2", "log10", "radians", "degrees", "asin", "acos", "atan")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in FROM_MATH},
    **{name: trigonometric(getattr(math, name)) for name in ("sin", "cos", "tan")},
    "abs": abs,
    "min": min,
    "max": max,
    "ln": math.log,
    "pow": power,
    "round": round_half_up,
    "factorial": factorial,
}


def run(expression: str) -> dict[str, object]:
    try:
        result = evaluate(ast.parse(normalise(expression), mode="eval").body)
        return {"expression": expression, "result": plain(result)}
    except (SyntaxError, TypeError):
        raise ValueError(f"{expression!r} is not arithmetic; write numbers and operators, as in 12 * (3 + 4)") from None
    except ZeroDivisionError:
        raise ValueError("division by zero") from None
    except OverflowError:
        raise ValueError("the result is too large") from None


def normalise(text: str) -> str:
    """From how people write a sum to how Python does."""
    superscripts = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda found: f"**({found[0].translate(superscripts)})", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda found: f"({unicodedata.normalize('NFKC', found[0]).replace('⁄', '/')})", text)
    text = unicodedata.normalize("NFKC", text).lower().strip().rstrip("=? ")
    if re.fullmatch(r"[^%]*[\d)]\s*[+-]\s*[\d.]+\s*%", text):  # A pocket calculator and arithmetic disagree on this.
        raise ValueError("say what the percentage is of, as in 80 + 15% * 80")
    # A percentage, unless a number follows.
    text = re.sub(r"([\d.]+)\s*%(?!\s*[\d(])(?! -\d)", r"(\1/100)", text)
    for written, meant in SPELLINGS.items():
        text = text.replace(written, meant)
    thousands = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
    if not re.search(r"(min|max|pow|log|round)\s*\(", text):
        text = thousands.sub("", text)
    elif thousands.search(text):
        raise ValueError("a comma here may separate arguments or thousands; write max(1500, 2000) or max(1, 500)")
    text = re.sub(r"([\d.]+)([万亿])", lambda found: f"({found[1]}*{10**4 if found[2] == '万' else 10**8})", text)
    text = re.sub(r"(?<=[\d)])\s*x\s*(?=[\d(])", "*", re.sub("[$¥€£]", "", text))
    text = re.sub(r"((?<![\w.])[\d.]+|\))\s*\(", r"\1*(", text)
    text = re.sub(r"(?<![\w.])0+(?=\d)", "", text)
    return re.sub(r"√\s*([\d.]+)", r"sqrt(\1)", re.sub(r"(\d+)!", r"factorial(\1)", text)).replace("√", "sqrt")


def evaluate(node: ast.expr) -> Number:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        if node.value == math.inf:
            raise OverflowError
        return Fraction(repr(node.value))
    if isinstance(node, ast.Name) and node.id in CONSTANTS:
        return CONSTANTS[node.id]
    if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        result = OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    elif isinstance(node, ast.UnaryOp) and type(node.op) in OPERATORS:
        result = OPERATORS[type(node.op)](evaluate(node.operand))
    elif (
        isinstance(node, ast.Call)
        and isinstance(node.func, ast.Name)
        and node.func.id in FUNCTIONS
        and not node.keywords
    ):
        result = FUNCTIONS[node.func.id](*map(evaluate, node.args))
    else:
        raise SyntaxError
    if not isinstance(result, float) and abs(result) >= 10**MAX_DIGITS:
        raise OverflowError
    return result if isinstance(result, float) else Fraction(result)


def plain(number: Number) -> int | float | str:
    if isinstance(number, Fraction) and number.denominator == 1:
        return number.numerator
    rounded = float(f"{float(number):.15g}")  # The last digit of a float is noise.
    ends_soon = isinstance(number, Fraction) and (number * 10**PLACES).denominator == 1
    if ends_soon and Fraction(repr(rounded)) != number:  # A long sum of money, say, which text keeps exact.
        digits = f"{abs(int(number * 10**PLACES)):0{PLACES + 1}d}"
        return f"{'-' * (number < 0)}{digits[:-PLACES]}.{digits[-PLACES:].rstrip('0')}"
    if not math.isfinite(rounded):
        raise OverflowError
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded

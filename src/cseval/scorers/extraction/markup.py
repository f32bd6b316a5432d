"""Mask LaTeX and other markup in a reply that states values.

The view for choices masks every `_`, `$` and brace. A value may hold them (`svc_bulk`, `DC01$`),
so here they are masked only where they are markup. The length is preserved, and so are spans.
"""

from cseval.scorers.extraction.normalization import convert_to_halfwidth
from cseval.scorers.extraction.patterns import compile_lazily

_IN_BRACES = r"(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*+\})*+\})*+"
BOX = rf"\\boxed\{{{_IN_BRACES}\}}"
_MATH = compile_lazily(
    r"\$\$[^$]++\$\$"
    r"|(?<![\w$])\$(?! )[^$\n]++(?<! )\$(?!\w)"
    r"|\\\[(?:[^\\]++|\\[^\[\]])++\\\]"
    r"|\\\((?:[^\\\n]++|\\[^()])++\\\)"
    rf"|{BOX}",
)
_MATH_SPACE = compile_lazily(r"\\(?:q?quad|[\\,;: ])|~")
_MATH_MARKUP = compile_lazily(
    r"\\(?:begin|end)\{[\w*]{1,20}\}(?:\{[lcr]{1,9}\})?"
    r"|\\(?:boxed|text\w*|math\w+|left|right|displaystyle|[()\[\]!])|\\(?=[{}%#_])|[${}&]"
    r"|(?<=\b[A-Z])_(?=[\d{])"  # R_5
)
# HTML, a model's special tokens, and emoji.
_DECORATION = compile_lazily(r"</?(?:b|i|em|strong|code)>|<\|\w{1,30}\|>|[✅✔✓\ufe0f🌀-🫿]")
# Only with a space inside, since `__init__` is a name.
_UNDERSCORED = compile_lazily(r"(?<!\w)__([^_\n ]++ [^_\n]++)__(?!\w)")
_MARKUP_START = compile_lazily(r"[<$\\]|__")


def mask_value_markup(text: str) -> str:
    if text.isascii() and not _MARKUP_START.search(text):
        return text
    text = _DECORATION.sub(lambda match: " " * len(match[0]), convert_to_halfwidth(text)).replace(
        "<br>", "   \n"
    )
    text = _UNDERSCORED.sub(r"**\1**", text)
    return _MATH.sub(lambda math: strip_latex(math[0]).ljust(len(math[0])), text)


def strip_latex(math: str) -> str:
    return _MATH_MARKUP.sub("", _MATH_SPACE.sub(" ", math))

"""Tables as Markdown and as LaTeX. Cells are plain text, and stay text in both."""

import re
import unicodedata
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list[str]]
    n_text_columns: int = 1  # aligned left; the rest hold numbers
    bold_row: int | None = None


def markdown_text(text: str) -> str:
    # An underscore within a word is plain in Markdown, and reads better unescaped.
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    rows = [[markdown_text(cell) for cell in row] for row in (table.header, *table.rows)]
    if table.bold_row is not None:
        rows[table.bold_row + 1] = [cell and f"**{cell}**" for cell in rows[table.bold_row + 1]]
    rule = [
        ":--" if column < table.n_text_columns else "--:" for column in range(len(table.header))
    ]
    lines = [f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:])]
    return "\n".join([markdown_text(table.caption), "", *lines, ""])


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)


def _greek_letter(name: str) -> str:
    case = "SMALL" if name.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}")


_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*"},  # \\ would take them as its own
        **{_greek_letter(name): f"$\\{name}$" for name in _GREEK.split()},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "ℓ": r"$\ell$",
    }
)


# What pdfLaTeX can set without packages: ASCII, most of Latin-1, and a few more.
_BEYOND_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿĆćČčĚěĞğŁłŃńŒœŘřŚśŞşŠšŹ-ž\u2013\u2014]")


def _or_code_point(match: re.Match[str]) -> str:
    """XeLaTeX and LuaLaTeX get the character, and pdfLaTeX its number in place of an error."""
    return rf"{{\ifdefined\Umathchar {match[0]}\else [U+{ord(match[0]):04X}]\fi}}"


def latex_text(text: str) -> str:
    escaped = unicodedata.normalize("NFC", " ".join(text.split())).translate(_LATEX)
    return _BEYOND_PDFLATEX.sub(_or_code_point, escaped)


def to_latex(table: Table) -> str:
    """A float that needs the booktabs package."""
    rows = [[latex_text(cell) for cell in row] for row in (table.header, *table.rows)]
    if table.bold_row is not None:
        rows[table.bold_row + 1] = [rf"\textbf{{{cell}}}" for cell in rows[table.bold_row + 1]]
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    alignment = ("l" * table.n_text_columns).ljust(len(table.header), "r")
    lines = [
        r"\begin{table}[t]",
        r"\centering\small",
        rf"\caption{{{latex_text(table.caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])

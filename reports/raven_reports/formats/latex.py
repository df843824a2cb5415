"""Write tables and figures as LaTeX floats, which need the packages booktabs and graphicx."""

import math
import re
import unicodedata

from raven_reports.formats.fitting import THIN, Line, Part, fitted
from raven_reports.formats.table import Number, Table

_LINES_ON_A_PAGE = 38  # a float cannot break, so a longer table goes on in another
_WIDE_PAGE, _NARROW_PAGE = 465, 340  # in points: the text of most two-column and one-column papers
# Only LaTeX knows a paper's font and measures, so each float chooses its own size and kind.
_FIT = r"""% \ravenfit takes type of 9, 8 or 7 points that fits a column, or else the page.
\def\raventry#1#2#3#4{\ifdim\ravenwidth>\ravenroom\relax\def\ravenwide{#1}\def\ravenroom{#2}%
  \def\ravensize{\fontsize{#3}{\numexpr#3+2\relax pt}\selectfont\setlength{\tabcolsep}{#4pt}}%
  \sbox0{\ravensize\ravenbody}\edef\ravenwidth{\the\wd0}\fi}%
\def\ravenfit#1{\def\ravenbody{#1}\def\ravenwidth{1pt}\def\ravenroom{0pt}%
  \raventry0\columnwidth95\raventry0\columnwidth84\raventry0\columnwidth7{2.5}%
  \raventry1\textwidth96\raventry1\textwidth94\raventry1\textwidth84\raventry1\textwidth7{2.5}}%
\def\ravennote#1{\par\smallskip\parbox{\ifdim\ravenwidth>.6\hsize\ravenwidth\else.6\hsize\fi}%
  {\fontsize{7}{8.5}\selectfont\raggedright#1\par}}%"""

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
        "†": r"$\dagger$",
        "§": r"$\mathsection$",
        "‡": r"$\ddagger$",  # not raised, which would set it in 5-point type
        "“": "``",
        "”": "''",
        '"': r"\texttt{\char34}",  # babel may make it a command
        "\N{MINUS SIGN}": "$-$",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "→": r"$\rightarrow$",
    }
)


# What pdfLaTeX can set without packages: ASCII, most of Latin-1, and a few more.
_BEYOND_PDFLATEX = re.compile(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿĆćČčĚěĞğŁłŃńŒœŘřŚśŞşŠšŹ-ž\u2013\u2014]")


def _or_code_point(match: re.Match[str]) -> str:
    """Give XeLaTeX and LuaLaTeX the character, and pdfLaTeX its number in place of an error."""
    character = match[0] if match[0].isprintable() else ""
    return rf"{{\ifdefined\Umathchar {character}\else [U+{ord(match[0]):04X}]\fi}}"


def latex_text(text: str) -> str:
    """Escape text so that LaTeX prints it as it is."""
    escaped = unicodedata.normalize("NFC", " ".join(text.split())).translate(_LATEX)
    escaped = re.sub(r"-(?=-)", "-{}", escaped)  # or --data would become a dash
    escaped = re.sub(
        r"(?<!\S)(\$\\(?:d?dagger|mathsection)\$|\{\*\}) ", r"\1~", escaped
    )  # a note's mark stays with it
    return _BEYOND_PDFLATEX.sub(_or_code_point, escaped)


def _piece(number: Number) -> str:
    if number.cite:
        return rf"~\cite{{{number.cite}}}"
    text = r"\,".join(map(latex_text, number.text.split(THIN)))
    return rf"\textbf{{{text}}}" if number.bold and text else text


def _line(line: Line) -> str:
    return "".join(map(_piece, line))


def _lines(lines: list[str], alignment: str, anchor: str) -> str:
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _alignment(table: Table) -> str:
    return ("l" * table.n_text_columns).ljust(len(table.header), "r")


def _head(part: Part) -> list[str]:
    headings = [
        _lines(list(map(latex_text, lines)), side, "b")
        for lines, side in zip(part.headings, _alignment(part.table), strict=True)
    ]
    above, rules, column = [], "", 0
    for span, count in part.table.span_runs():
        above.append(
            rf"\multicolumn{{{count}}}{{c}}{{{latex_text(span)}}}" if span else "&" * (count - 1)
        )
        rules += rf"\cmidrule(lr){{{column + 1}-{column + count}}}" if span else ""
        column += count
    return [*([_row(above), rules] if rules else []), _row(headings)]


def _tabulars(part: Part, most_lines: float) -> list[tuple[str, int]]:
    """Write a part as tabulars of at most so many lines, and return each with its height."""
    table, alignment = part.table, _alignment(part.table)
    bodies: list[list[str]] = [[]]
    heights = [0]
    for index, ((block, _), cells) in enumerate(
        zip(table.rows_with_blocks(), part.rows, strict=True)
    ):
        titles = part.block_lines(block) if block else []
        needed = max(map(len, cells)) + (len(titles) + 1) * (index in table.blocks)
        whole = needed
        if index in table.blocks:  # a block stays together, unless no page could hold it
            end = min((at for at in table.blocks if at > index), default=len(part.rows))
            whole += sum(max(map(len, each)) for each in part.rows[index + 1 : end])
        if heights[-1] and heights[-1] + (whole if whole <= most_lines else needed) > most_lines:
            bodies.append([])
            heights.append(0)
        if not heights[-1] or index in table.blocks:
            bodies[-1].append(r"\midrule")
            bodies[-1] += [
                _row([rf"\multicolumn{{{len(cells)}}}{{@{{}}l@{{}}}}{{\emph{{{latex_text(x)}}}}}"])
                for x in titles
            ]
        texts = (list(map(_line, cell)) for cell in cells)
        bodies[-1].append(_row([_lines(*each, "t") for each in zip(texts, alignment, strict=True)]))
        heights[-1] += needed
    n_head_lines = max(map(len, part.headings)) + bool(table.spans)
    start = [rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", *_head(part)]
    return [
        ("\n".join([*start, *body, r"\bottomrule", r"\end{tabular}"]), height + n_head_lines + 2)
        for body, height in zip(bodies, heights, strict=True)
    ]


def _labels(kind: str, labels: tuple[str, ...]) -> str:
    return "".join(rf"\label{{{kind}:{label}}}" for label in labels)


def _float(kind: str, lines: list[str]) -> list[str]:
    """Put lines into a float, which spans both columns if \\ravenwide is 1."""
    return [
        rf"\ifnum\ravenwide=1 \begin{{{kind}*}}[!tp]\else\begin{{{kind}}}[!htbp]\fi",
        *lines,
        rf"\ifnum\ravenwide=1 \end{{{kind}*}}\else\end{{{kind}}}\fi",
    ]


def _floats(table: Table, parts: list[Part], labels: tuple[str, ...]) -> list[str]:
    pages: list[list[str]] = []
    used = _LINES_ON_A_PAGE
    for tabular, height in (x for part in parts for x in _tabulars(part, _LINES_ON_A_PAGE)):
        if used + height > _LINES_ON_A_PAGE:
            pages.append([])
            used = 0
        pages[-1].append(tabular)
        used += height
    lines = []
    for index, tabulars in enumerate(pages):
        body = "\\\\\\noalign{\\medskip}\n".join(tabulars)
        if len(tabulars) > 1:
            body = f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
        caption = rf"\caption{{{latex_text(table.caption)}}}" + _labels("tab", labels)
        content = [
            r"\centering",
            rf"Table~\ref{{tab:{labels[0]}}}, continued." if index else caption,
            r"\par\smallskip{\ravensize\ravenbody}",
        ]
        if table.notes:
            content.append(rf"\ravennote{{{latex_text(' '.join(table.notes))}}}")
        lines += [r"\ravenfit{%", body + "}%", *_float("table", content)]
    return lines


def to_latex(table: Table, *labels: str) -> str:
    """Write a table as one or more floats that fit the paper, in type of at least 7 points.

    A table that is too wide for some papers is written in a second arrangement for those.
    """
    wide = fitted(table, _WIDE_PAGE)
    lines = _floats(table, wide, labels)
    if (width := max(part.width for part in wide)) > _NARROW_PAGE:
        narrow = _floats(table, fitted(table, _NARROW_PAGE), labels)
        lines = [
            rf"\ifdim\textwidth>{math.ceil(width)}pt",
            *lines,
            r"\else % the same for a narrow page",
            *narrow,
            r"\fi",
        ]
    return "\n".join([r"\begingroup", _FIT, *lines, r"\endgroup", ""])


def latex_tabular(table: Table) -> str:
    """Write a table as one bare tabular, with its caption and notes as comments."""
    ((tabular, _),) = _tabulars(Part(table), math.inf)
    comments = (f"% {latex_text(each)}" for each in (table.caption, *table.notes))
    return "\n".join([*comments, tabular + "%", ""])


def latex_figure(file_name: str, caption: str, *labels: str) -> str:
    """Write a figure's float. It spans both columns if one would shrink its type below 7 points."""
    graphic = rf"\includegraphics{{{file_name}}}"
    content = [
        rf"\centering\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{graphic}}}",
        rf"\caption{{{latex_text(caption)}}}" + _labels("fig", labels),
    ]
    measure = rf"\sbox0{{{graphic}}}\edef\ravenwide{{\ifdim.875\wd0>\columnwidth1\else0\fi}}%"
    return "\n".join([r"\begingroup", measure, *_float("figure", content), r"\endgroup", ""])

"""Write tables and figures as LaTeX floats, which need the packages booktabs and graphicx."""

import re
import textwrap
import unicodedata

from raven_reports.formats.table import Number, Table, spreads_of

_LINES_ON_A_PAGE = 38  # a float cannot break, so a longer table goes on in another
_HEADING_WIDTH, _TEXT_WIDTH = 12, 30  # in characters, beyond which lines wrap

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
        "†": r"$^\dagger$",
        "§": r"$^\S$",
        "‡": r"$^\ddagger$",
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
    escaped = re.sub(r"(?<!\S)(\$\^\\d?dagger\$) ", r"\1~", escaped)  # a note's mark stays with it
    return _BEYOND_PDFLATEX.sub(_or_code_point, escaped)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def _lines(lines: list[str], alignment: str, anchor: str) -> str:
    if len(lines) == 1:
        return lines[0]
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _cell_lines(numbers: tuple[Number, ...]) -> list[str]:
    def bold(text: str, number: Number) -> str:
        return rf"\textbf{{{latex_text(text)}}}" if number.bold and text else latex_text(text)

    spreads = spreads_of(numbers)
    small = spreads and rf"{{\scriptsize {latex_text(spreads)}}}"
    if len(numbers) == 1:
        *lines, last = (bold(line, numbers[0]) for line in _wrapped(numbers[0].text, _TEXT_WIDTH))
        return [*lines, rf"{last}\,{small}" if small else last]
    # Eight paired columns fit a page only with their spreads on a second line.
    means = "/".join(bold(each.text, each) for each in numbers)
    return [means, small] if small else [means]


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _head(table: Table, alignment: str) -> list[str]:
    headings = [
        _lines([latex_text(line) for line in _wrapped(heading, _HEADING_WIDTH)], side, "b")
        for heading, side in zip(table.header, alignment, strict=True)
    ]
    above, rules, column = [], "", 0
    for span, count in table.span_runs():
        above.append(rf"\multicolumn{{{count}}}{{c}}{{{latex_text(span)}}}")
        rules += rf"\cmidrule(lr){{{column + 1}-{column + count}}}" if span else ""
        column += count
    return [*([_row(above), rules] if above else []), _row(headings)]


def _pages(table: Table, alignment: str) -> list[list[str]]:
    pages: list[list[str]] = [[]]
    height, block = 0, ""
    columns = zip(table.header, *table.rows, strict=True)
    width = sum(min(_TEXT_WIDTH, max(map(len, column))) + 2 for column in columns)
    for index, row in enumerate(table.styled_rows()):
        cells = [_cell_lines(cell) for cell in row]
        block = table.blocks.get(index, block)
        needed = max(map(len, cells)) + 2 * (index in table.blocks)
        if height and height + needed > _LINES_ON_A_PAGE:
            pages.append([])
            height = 0
        if not height or index in table.blocks:
            pages[-1].append(r"\midrule")
            pages[-1] += [
                _row([rf"\multicolumn{{{len(row)}}}{{l}}{{\emph{{{latex_text(line)}}}}}"])
                for line in _wrapped(block, max(width, 2 * _TEXT_WIDTH))
                if line
            ]
        pages[-1].append(_row([_lines(*each, "t") for each in zip(cells, alignment, strict=True)]))
        height += needed
    return pages


def _labels(kind: str, labels: tuple[str, ...]) -> str:
    return "".join(rf"\label{{{kind}:{label}}}" for label in labels)


def to_latex(table: Table, *labels: str) -> str:
    """Write a table as one or more floats. If it is wider than the text, it shrinks to fit."""
    alignment = ("l" * table.n_text_columns).ljust(len(table.header), "r")
    remarks = latex_text(" ".join(table.notes))
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {remarks}}}"
    lines = []
    for index, body in enumerate(_pages(table, alignment)):
        caption = rf"\caption{{{latex_text(table.caption)}}}" + _labels("tab", labels)
        lines += [
            r"\begin{table}[!htbp]",
            rf"\centering\small\setlength{{\tabcolsep}}{{{4 if len(alignment) > 7 else 6}pt}}",
            rf"Table~\ref{{tab:{labels[0]}}}, continued." if index else caption,
            r"\par\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *_head(table, alignment),
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        if table.notes:
            lines.append(notes)
        lines.append(r"\end{table}")
    return "\n".join([*lines, ""])


def latex_figure(file_name: str, caption: str, *labels: str) -> str:
    graphic = rf"\includegraphics{{{file_name}}}"
    lines = [
        r"\begin{figure}[!htbp]",
        rf"\centering\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{{graphic}}}",
        rf"\caption{{{latex_text(caption)}}}" + _labels("fig", labels),
        r"\end{figure}",
    ]
    return "\n".join([*lines, ""])

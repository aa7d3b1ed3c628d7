"""The conditions and the claims as LaTeX tables, which need no LaTeX package."""

import pandas as pd

from horseshoe.analysis.report.summary import SEED_CAVEATS, brief_claims, brief_conditions
from horseshoe.analysis.tables import Tables

ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # After a row's end, a bracket or a star would be read as that command's option.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def conditions_table(tables: Tables) -> str:
    """Returns the contents of `conditions.tex`."""
    table = brief_conditions(tables)
    return _tabular(table, _paragraph_column(0.22) + "r" * (len(table.columns) - 1))


def claims_table(tables: Tables) -> str:
    """Returns the contents of `claims.tex`."""
    claims = tables["claims"]
    table = brief_claims(claims).drop(columns="Published")
    layout = (
        _paragraph_column(0.22)
        + _paragraph_column(0.24)
        + _paragraph_column(0.17)
        + "r"
        + _paragraph_column(0.18)
    )
    return _tabular(table, layout, SEED_CAVEATS if claims.seeds_needed.notna().any() else "")


def escape(text: str) -> str:
    """Returns `text` on one line, with every character that is special to LaTeX escaped."""
    return " ".join(text.split()).translate(ESCAPES)


def _paragraph_column(share: float) -> str:
    """Returns the specification of a column that wraps at this share of the line's width."""
    return rf"p{{{share}\linewidth}}"


def _tabular(table: pd.DataFrame, layout: str, footnote: str = "") -> str:
    """Returns `table` as a small `tabular`, with `layout` as its column specification."""

    def heading(name: str) -> str:
        """All headings but the first break after their first word, to keep the columns narrow."""
        lines = r"\\".join(map(escape, name.split(" ", 1)))
        return name if name == table.columns[0] else rf"\shortstack[l]{{{lines}}}"

    # pandas' own rules need the package booktabs, and its escaping misses some characters.
    rules = [{"selector": f"{which}rule", "props": ":hline;"} for which in ("top", "mid", "bottom")]
    styler = table.style.hide().set_table_styles(rules)
    styler.format(lambda cell: rf"\raggedright {escape(cell)}").format_index(heading, axis=1)
    # `\raggedright` redefines `\\`, which then no longer ends a row.
    rows = styler.to_latex(column_format=layout).replace(" \\\\\n", " \\tabularnewline\n")
    rows = rows.removesuffix("\\end{tabular}\n")
    if footnote:
        rows += (
            rf"\multicolumn{{{len(table.columns)}}}{{{_paragraph_column(0.95)}}}{{{footnote}}}"
            + "\n"
        )
    return r"{\footnotesize\setlength{\tabcolsep}{3pt}" + rows + "\\end{tabular}}\n"

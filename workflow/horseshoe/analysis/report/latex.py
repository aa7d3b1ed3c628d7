"""Conditions and claims as LaTeX tables that need no package."""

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
    table = brief_conditions(tables)
    return _tabular(table, _wrapped(0.22) + "r" * (len(table.columns) - 1))


def claims_table(tables: Tables) -> str:
    claims = tables["claims"]
    table = brief_claims(claims).drop(columns="Published")
    layout = _wrapped(0.22) + _wrapped(0.24) + _wrapped(0.17) + "r" + _wrapped(0.18)
    return _tabular(table, layout, SEED_CAVEATS if claims.seeds_needed.notna().any() else "")


def escape(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _wrapped(share: float) -> str:
    return rf"p{{{share}\linewidth}}"


def _tabular(table: pd.DataFrame, layout: str, footnote: str = "") -> str:
    first, *others = table.columns
    stacked = [r"\shortstack[l]{" + r"\\".join(map(escape, n.split(" ", 1))) + "}" for n in others]
    cells = [[rf"\raggedright {escape(cell)}" for cell in row] for row in table.to_numpy()]
    header, *rows = (" & ".join(row) + r" \tabularnewline" for row in [[first, *stacked], *cells])
    lines = [r"\hline", header, r"\hline", *rows, r"\hline"]
    if footnote:
        lines.append(rf"\multicolumn{{{len(table.columns)}}}{{{_wrapped(0.95)}}}{{{footnote}}}")
    opening = rf"{{\footnotesize\setlength{{\tabcolsep}}{{3pt}}\begin{{tabular}}{{{layout}}}"
    return "\n".join([opening, *lines, r"\end{tabular}}"]) + "\n"

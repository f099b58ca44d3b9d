"""Writes a study's table as Markdown and LaTeX."""

from pathlib import Path

import pandas as pd


def write_table(shown: pd.DataFrame, caption: str, stem: Path) -> str:
    """`shown` holds text. Gives the Markdown."""
    latex = shown.to_latex(index=False, caption=caption, escape=True).replace("±", r"$\pm$")
    stem.with_suffix(".tex").write_text(latex, "utf-8")
    rows = [shown.columns, ["---"] * shown.shape[1], *shown.to_numpy()]
    markdown = "\n".join([caption, "", *(f"| {' | '.join(row)} |" for row in rows), ""])
    stem.with_suffix(".md").write_text(markdown, "utf-8")
    return markdown

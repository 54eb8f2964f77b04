"""Run every vignette, and write each as a Markdown page with its output and figures.

Usage: ``python vignettes/render.py [FOLDER [NAME ...]]``. By default, all of them go to ``build/vignettes``.
"""

import contextlib
import io
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent


def render(script: Path, folder: Path) -> Iterator[str]:
    namespace: dict[str, object] = {"__name__": "__main__"}
    for position, cell in enumerate(jupytext.read(script, fmt="py:percent").cells):
        if cell.cell_type == "markdown":
            yield cell.source
            continue
        yield f"```python\n{cell.source}\n```"
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(cell.source, script.name, "exec"), namespace)
        if printed.getvalue():
            yield f"```text\n{printed.getvalue()}```"
        for number in plt.get_fignums():
            name = f"{script.stem}_{position}_{number}.png"
            plt.figure(number).savefig(folder / name, dpi=120)
            yield f"![Figure]({name})"
        plt.close("all")


if __name__ == "__main__":
    pages = Path(sys.argv[1]).resolve() if sys.argv[1:] else HERE.parent / "build" / "vignettes"
    pages.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("agg")
    named = [HERE / f"{name}.py" for name in sys.argv[2:]]
    for vignette in named or sorted(set(HERE.glob("*.py")) - {Path(__file__).resolve()}):
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            page = "\n\n".join(render(vignette, pages)) + "\n"
        (pages / f"{vignette.stem}.md").write_text(page, encoding="utf-8")
        print(pages / f"{vignette.stem}.md")

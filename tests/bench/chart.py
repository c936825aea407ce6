"""Draws the benchmark's rows on the device as an SVG: scand beside its rival.

Usage: chart.py BENCH.csv CHART.svg
"""

import csv
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

# Each column of the chart, with its groups of the benchmark's rows.
COLUMNS = [
    {
        "Whole arrays": ("A1", "A2", "A3", "A4"),
        "Along an axis of f32": ("C1", "C2"),
        "Your own operator": ("D1",),
        "An array for each field": ("G4", "G5"),
    },
    {
        "f32 in segments, by length": ("B1", "B2"),
        "f32 in runs of equal keys": ("B3",),
        "Selects, by how much is kept": ("G1", "G2"),
        "Repeats": ("G3",),
    },
]

MARGIN, TOP, LABEL_WIDTH, PLOT_WIDTH, VALUE_WIDTH = 20, 96, 190, 190, 60
COLUMN_WIDTH = LABEL_WIDTH + PLOT_WIDTH + VALUE_WIDTH
HEADING_HEIGHT, ROW_HEIGHT, BAR_HEIGHT = 30, 27, 10

# It brings its own background, so it can be read whatever the page's is.
STYLE = """
text { font-family: system-ui, sans-serif; font-size: 12px; fill: #1f2328 }
.page { fill: #fff } .scand { fill: #0969da } .rival { fill: #c2850c }
.heading { font-weight: 600 } .title { font-size: 16px; font-weight: 600 }
.note, .value { fill: #59636e } .value { font-size: 10px }
.label { text-anchor: end } .tick { text-anchor: middle } line { stroke: #d1d9e0 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .scand { fill: #4493f8 }
  .note, .value { fill: #9198a1 } line { stroke: #3d444d }
}
"""


@dataclass
class Result:
    gpu: str
    row: str
    job: str
    share: float
    rival: str
    rival_share: float | None


def read_results(path: Path) -> list[Result]:
    wanted = {row for column in COLUMNS for rows in column.values() for row in rows}
    with path.open(newline="", encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["row"] in wanted]
    if any(line["verdict"] == "FAILED" for line in lines):
        raise ValueError("a row has failed")
    results = [
        Result(
            line["gpu"],
            line["row"],
            line["job"],
            float(line["share"]),
            line["rival"],
            float(line["rival_share"]) if line["rival_share"] else None,
        )
        for line in lines
        if line["share"]
    ]
    if missing := wanted - {result.row for result in results}:
        rows = " ".join(sorted(missing))
        raise ValueError(f"it has no figures for {rows}; run make bench on a GPU")
    return results


def text(x: float, y: float, words: str, style: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, style: str) -> str:
    size = f'width="{width:.1f}" height="{height}"'
    return f'<rect x="{x}" y="{y}" {size} class="{style}"/>'


def bar(x: int, y: int, share: float, side: str, who: str = "") -> list[str]:
    width = max(share * PLOT_WIDTH, 1)
    figure = f"{share:.2f}" if share >= 0.01 else "<0.01"
    return [
        box(x, y, width, BAR_HEIGHT, side),
        text(x + width + 4, y + BAR_HEIGHT - 1, f"{figure} {who}".strip(), "value"),
    ]


def draw_result(x: int, y: int, result: Result) -> list[str]:
    label = result.job.replace("by offsets, ", "").replace("by key, ", "")
    shapes = [text(x - 8, y + BAR_HEIGHT + 4, label, "label")]
    shapes += bar(x, y, result.share, "scand")
    if result.rival_share is not None:
        name = result.rival.split()[0]
        shapes += bar(x, y + BAR_HEIGHT + 1, result.rival_share, "rival", name)
    return shapes


def draw_grid(x: int, bottom: int) -> list[str]:
    shapes = []
    for share in (0, 0.5, 1):
        at = x + share * PLOT_WIDTH
        shapes.append(f'<line x1="{at}" x2="{at}" y1="{TOP}" y2="{bottom}"/>')
        shapes.append(text(at, TOP - 6, f"{share:g}", "note tick"))
    return shapes


def draw_column(
    left: int, groups: dict[str, tuple[str, ...]], results: list[Result]
) -> tuple[list[str], int]:
    """Returns the shapes, and how far down they reach."""
    shapes, y = [], TOP
    for heading, rows in groups.items():
        shapes.append(text(left, y + HEADING_HEIGHT - 10, heading, "heading"))
        y += HEADING_HEIGHT
        for result in results:
            if result.row in rows:
                shapes += draw_result(left + LABEL_WIDTH, y, result)
                y += ROW_HEIGHT
    return draw_grid(left + LABEL_WIDTH, y) + shapes, y


def draw_header(title: str, results: list[Result]) -> list[str]:
    rivals = sorted({r.rival for r in results if r.rival_share is not None})
    note = "Bytes read and written each second, as a share of a copy's on the device."
    return [
        text(MARGIN, 30, title, "title"),
        text(MARGIN, 48, f"{note} Longer is faster.", "note"),
        box(MARGIN, 58, 20, BAR_HEIGHT, "scand"),
        text(MARGIN + 26, 67, "scand", "key"),
        box(MARGIN + 80, 58, 20, BAR_HEIGHT, "rival"),
        text(MARGIN + 106, 67, f"its rival: {', '.join(rivals)}", "key"),
    ]


def draw(results: list[Result]) -> str:
    title = f"scand beside its rivals: {results[0].gpu}"
    shapes, bottom = draw_header(title, results), 0
    for i, groups in enumerate(COLUMNS):
        column, reach = draw_column(MARGIN + i * COLUMN_WIDTH, groups, results)
        shapes += column
        bottom = max(bottom, reach)
    width, height = 2 * MARGIN + len(COLUMNS) * COLUMN_WIDTH, bottom + MARGIN
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        box(0, 0, width, height, "page"),
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    source, target = map(Path, sys.argv[1:])
    try:
        target.write_text(draw(read_results(source)), encoding="utf-8")
    except KeyError as column:
        sys.exit(f"chart.py: {source} has no column {column}")
    except (OSError, ValueError) as error:
        sys.exit(f"chart.py: cannot draw {source}: {error}")


if __name__ == "__main__":
    main()

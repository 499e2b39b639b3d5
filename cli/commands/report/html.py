"""The report as one HTML page that loads nothing and runs nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from cli.commands.report.chapters import Chapter
from cli.commands.report.wording import BYPASSES, KEY, bypass_line, duration, heading, mishaps
from countersign.records.bypasses import Bypass
from countersign.records.statistics import FATES, ToolFigures

COLOURS = {
    "approved": "#1f9268",
    "edited": "#e0a526",
    "rejected": "#d1493f",
    "granted": "#6fae3c",
    "break-glass": "#e8631c",
    "unreviewed": "#3b7dd8",
    "expired": "#9a6a45",
    "denied": "#b0478c",
    "shadowed": "#8875d6",
    "waiting": "#4fb6c4",
    "other": "#8a919c",
}
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Countersign report</title>
<style>
:root { color-scheme: light dark; --line: #8884 }
body { font: 16px/1.45 system-ui, sans-serif; max-width: 60rem; margin: auto; padding: 1rem }
section { border: 1px solid var(--line); border-radius: .6rem; padding: 1rem; margin: 1rem 0 }
h1 { font-size: 1.5rem }
h2, h3 { margin: 0; font-size: 1.2rem; overflow-wrap: anywhere }
article > h2 { margin-top: 2.5rem; font-size: 1.4rem }
article > p { margin: .3rem 0 }
li { overflow-wrap: anywhere }
small { display: inline-block; font: .8rem system-ui; background: #8883; border-radius: 1rem; padding: .2rem .6rem }
dl, .charts { display: grid; gap: 1rem 2rem; align-items: start }
dl { grid-template-columns: repeat(auto-fill, minmax(max(7.5rem, 20%), 1fr)) }
.charts { grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)) }
dt, thead, footer, article > p { font-size: .85rem; opacity: .75 }
dd { margin: 0; font-size: clamp(1.1rem, 4vw, 1.4rem); font-weight: 600 }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
thead { border-bottom: 1px solid var(--line) }
th, td { padding: .2rem .6rem .2rem 0; font-weight: 400; text-align: right; white-space: nowrap }
th:first-child { text-align: left; width: 5.5rem }
td:last-child { width: 40%; padding-right: 0 }
svg { display: block; width: 100%; height: .8rem; background: #8882; border-radius: .2rem }
</style>
<h1>Countersign report</h1>"""


def page(summary: str, tools: Sequence[ToolFigures], bypasses: Sequence[Bypass], chapters: Sequence[Chapter]) -> str:
    sections = [line for tool in tools for line in _section(tool)]
    if bypasses:
        items = "".join(f"<li>{escape(bypass_line(bypass))}</li>" for bypass in bypasses)
        sections.append(f"<section><h2>{BYPASSES}</h2><ul>{items}</ul></section>")
    sections += [line for chapter in chapters for line in _chapter(chapter)]
    return "\n".join([_HEAD, f"<p>{escape(summary)}</p>", *sections, f"<footer>{escape(KEY)}</footer></html>\n"])


def _section(tool: ToolFigures) -> Iterator[str]:
    mode = f" <small>{escape(tool.mode)}</small>" if tool.mode else ""
    yield f"<section><h2>{escape(heading(tool))}{mode}</h2>"
    headlines = {"Calls": f"{tool.calls:,}", "SLA breaches": f"{tool.breaches:,}"}
    if tool.handed_over:
        headlines["Handed over"] = f"{tool.handed_over:,}"
    if tool.median is not None and tool.p90 is not None:
        headlines |= {"Median decision": duration(tool.median), "90th percentile": duration(tool.p90)}
    yield _figures(headlines | mishaps(tool))
    bands = [
        _bar(f"{band.low:.2f}&ndash;{band.high:.2f}", band.graded, band.share_right, COLOURS["approved"])
        for band in tool.bands
    ]
    charts = _chart_of_fates(tool.fates) + _chart(("Confidence", "Graded", "Right"), bands)
    yield f'<div class="charts">{charts}</div></section>'


def _chapter(chapter: Chapter) -> Iterator[str]:
    yield f"<article><h2>{chapter.title}</h2><p>{escape(chapter.key)}</p>"
    for entry in chapter.entries:
        note = f" <small>{escape(entry.note)}</small>" if entry.note else ""
        yield f"<section><h3>{escape(entry.name)}{note}</h3>{_figures(entry.figures)}"
        yield f'<div class="charts">{_chart_of_fates(entry.fates)}</div></section>'
    yield "</article>"


def _figures(figures: Mapping[str, str]) -> str:
    items = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in figures.items())
    return items and f"<dl>{items}</dl>"


def _chart_of_fates(fates: Counter[str]) -> str:
    bars = [_bar(fate, count, count / fates.total(), COLOURS[fate]) for fate in FATES if (count := fates[fate])]
    return _chart(("Outcome", "Calls", "Share"), bars)


def _chart(headings: Sequence[str], bars: Sequence[str]) -> str:
    cells = "".join(f"<th>{heading}</th>" for heading in headings)
    return f"<table><thead><tr>{cells}<td></td></tr></thead><tbody>{''.join(bars)}</tbody></table>" if bars else ""


def _bar(label: str, count: int, share: float, colour: str) -> str:
    return (
        f'<tr><th scope="row">{label}</th><td>{count:,}</td><td>{share:.1%}</td>'
        f'<td><svg aria-hidden="true"><rect width="{share:.1%}" height="100%" fill="{colour}"/></svg></td></tr>'
    )

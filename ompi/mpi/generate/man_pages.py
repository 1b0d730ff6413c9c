"""A manual page for each call that docs/one-sided.md lists: man_pages.py SOURCE_ROOT FOLDER.

The prototypes come from the API tables and every sentence from that document."""

from __future__ import annotations

import re
import sys
import textwrap
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import c_bindings
import fortran_calls
import fortran_interfaces
import table

OVERVIEW = "oriel-one-sided"
Row = list[str]


@dataclass
class Section:
    title: str
    blocks: list[str | list[Row]] = field(default_factory=list)  # paragraphs, and tables with their heading

    def rows(self, heading: str) -> list[Row]:
        return [row for b in self.blocks if isinstance(b, list) and b[0][0] == heading for row in b[1:]]


def read_sections(text: str) -> list[Section]:
    sections = []
    for block in re.split(r"\n\s*\n|(?<=\n)(?=#)", text):
        lines = block.strip().splitlines()
        if lines and lines[0].startswith("#"):
            sections.append(Section(lines.pop(0).lstrip("# ")))
        if lines and lines[0].startswith("|"):
            rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
            sections[-1].blocks.append([rows[0], *rows[2:]])
        elif lines:
            sections[-1].blocks.append(" ".join(lines))
    return sections


def roff(text: str) -> str:
    text = re.sub(r"\[([^]]+)\]\(([^)#]+)[^)]*\)", r"\1 (docs/\2)", text.replace("\\", r"\e"))
    text = re.sub(r"`([^`]*)`", lambda code: r"\%\fB" + code[1].replace("-", r"\-") + r"\fR", text)
    return r"\&" + "".join(c if c.isascii() else rf"\[u{ord(c):04X}]" for c in text)


def entry(term: str, meaning: str) -> list[str]:
    return [".TP", roff(term), roff(meaning)]


def rendered(block: str | list[Row]) -> list[str]:
    if isinstance(block, str):
        return [".PP", roff(block)]
    lines = []
    for term, *cells in block[1:]:
        labelled = [
            cell if heading in ("does", "meaning") or len(cells) == 1 else f"{heading.capitalize()}: {cell}."
            for heading, cell in zip(block[0][1:], cells)
            if cell
        ]
        lines += entry(term, " ".join(labelled))
    return lines


def names_in(cell: str) -> list[str]:
    return re.findall(r"`(?:MPI_)?(\w+)(?:\[_c\])?`", cell)


def folded(line: str, continuation: str = "") -> list[str]:
    """Breaks only after commas."""
    kept_together = re.sub(r"(?<!,) ", "\0", line)
    parts = textwrap.wrap(kept_together, 68, subsequent_indent="    ", break_long_words=False)
    return (continuation + "\n").join(parts).replace("\0", " ").splitlines()


def synopsis(forms: list[table.Call]) -> list[str]:
    lines = [".SH SYNOPSIS", ".nf", "#include <mpi.h>"]
    for call in forms:
        lines += ["", *folded(c_bindings.signature(call, f"MPI_{call.name}") + ";")]
    call = forms[0]
    if fortran_calls.has_binding(call):
        parameters = fortran_calls.parameters(call)
        names = ", ".join([*(p.name for p in parameters), "ierror"])
        lines += ["", "use mpi_f08", *folded(f"call MPI_{call.name}({names})", " &")]
        lines += [f"  {line}" for p in parameters for line in fortran_interfaces.declare(call, p, True, True)]
        lines.append("  integer, optional, intent(out) :: ierror")
    return [*lines, ".fi"]


def head(name: str, number: int, summary: str) -> list[str]:
    return [f'.TH {name} {number} "" Oriel', ".ad l", ".nh", ".SH NAME", rf"{name} \- {summary}"]


def call_page(forms: list[table.Call], row: Row, section: Section, sections: list[Section]) -> list[str]:
    def rows(heading: str) -> list[Row]:
        return [row for each in sections for row in each.rows(heading)]

    call, does = forms[0], row[1]
    summary = re.sub(r"`|\.$", "", re.split(r"(?<=\.) |; ", does)[0])
    lines = head(f"MPI_{call.name}", 3, summary[0].lower() + summary[1:]) + synopsis(forms)
    lines += [".SH DESCRIPTION", *entry(row[0], does)]
    lines += [line for block in section.blocks if isinstance(block, str) for line in rendered(block)]
    meanings = {name: meaning for names, meaning in rows("argument") for name in names_in(names)}
    lines.append(".SH ARGUMENTS")
    for meaning, group in groupby(call.parameters, lambda p: meanings.get(p.name, "")):
        parameters = list(group)
        if parameters[0].kind_name == "assertion":
            meaning += " This call takes " + re.sub(r"`(?=\w)", "`MPI_MODE_", row[2]) + "."
        lines += entry(", ".join(f"`{p.name}` ({p.direction})" for p in parameters), meaning)
    if any(p.kind_name == "info" for p in call.parameters):
        lines += [".SH INFO KEYS", *rendered([["key", "default", "meaning"], *rows("key")])]
    related = [name for other in section.rows("call") for name in names_in(other[0]) if name != call.name]
    lines += [".SH SEE ALSO", roff(f"`{OVERVIEW}`(7) for the errors and the info keys.")]
    return [*lines, ".PP", roff(", ".join(f"`MPI_{name}`(3)" for name in related))]


def overview(sections: list[Section]) -> list[str]:
    lines = head(OVERVIEW, 7, "the one-sided calls of MPI, their info keys and their errors")
    for section in sections:
        lines.append(f".SH {section.title.upper()}")
        lines += [line for block in section.blocks for line in rendered(block)]
    return lines


def pages(source: Path) -> dict[str, list[str]]:
    calls = {call.name: call for path in source.glob("ompi/mpi/api/*.api") for call in table.read(path)}
    sections = read_sections((source / "docs/one-sided.md").read_text(encoding="utf-8"))
    result = {f"man7/{OVERVIEW}.7": overview(sections)}
    for section in sections:
        for row in section.rows("call"):
            for name in names_in(row[0]):
                if name not in calls:
                    sys.exit(f"docs/one-sided.md lists MPI_{name}, which no API table has")
                forms = [calls[each] for each in (name, f"{name}_c") if each in calls]
                result[f"man3/MPI_{name}.3"] = call_page(forms, row, section, sections)
                result |= {f"man3/MPI_{twin.name}.3": [f".so man3/MPI_{name}.3"] for twin in forms[1:]}
    return result


if __name__ == "__main__":
    for name, lines in pages(Path(sys.argv[1])).items():
        path = Path(sys.argv[2], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n")

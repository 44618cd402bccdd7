#!/usr/bin/env python3
"""Turns the public headers into the API reference, or into manual pages.

Usage: reference.py markdown | reference.py man OUTPUT_DIRECTORY
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

HEADER_DIRECTORY = Path(__file__).resolve().parents[1] / "include/weft"
BOILERPLATE = re.compile(
    r"#(if|else|endif|include|define WEFT_(\w+_H|API|NORETURN|\w+_DECLS|DETAIL_\w+)\b)"
    r"|WEFT_\w+_DECLS")


@dataclass
class Entry:
    """A paragraph of a header: its opening comment, and the declarations under that."""

    prose: str
    code: str

    def list_functions(self) -> list[str]:
        return re.findall(r"\b(weft_\w+)\((?!\*)", re.sub(r"/\*.*?\*/", "", self.code, flags=re.S))


def parse_entries(header: Path) -> Iterator[Entry]:
    for paragraph in header.read_text().split("\n\n"):
        comment = re.match(r"/\*(.*?)\*/\n?", paragraph, re.S)
        prose = re.sub(r"(?m)^ ?\*? ?", "", comment[1]).strip() if comment else ""
        rest = paragraph[comment.end():] if comment else paragraph
        lines = [line for line in re.split(r"(?<!\\)\n", rest) if not BOILERPLATE.match(line)]
        code = re.sub(r"(?m)^(#define \w+\(.*?\))(?:.*\\\n)*.*", r"\1", "\n".join(lines)).strip()
        code = re.sub(r"WEFT_API (.*(?:\n {9,}.*)*)",
                      lambda match: match[1].replace("\n" + " " * 9, "\n"), code)
        if "weft_detail" not in code and (prose or code):
            yield Entry(prose, code)


def list_headers() -> list[Path]:
    return [header for header in sorted(HEADER_DIRECTORY.glob("*.h")) if header.name != "weft.h"]


def render_markdown() -> str:
    parts = ["# API", "`make docs` writes this page from the headers. `<weft/weft.h>` includes "
             "all but `tls.h`. A negative result is a negated `errno` value.",
             " · ".join(f"[{header.name}](#{header.stem}h)" for header in list_headers())]
    for header in list_headers():
        parts.append(f"## {header.name}")
        for entry in parse_entries(header):
            parts += [f"```h\n{entry.code}\n```"] * bool(entry.code)
            parts += [re.sub(r"<(weft/\S+)>", r"`<\1>`", entry.prose)] * bool(entry.prose)
    return "\n\n".join(parts)


def escape_roff(text: str) -> str:
    return re.sub(r"(?m)^([.'])", r"\\&\1", text.replace("\\", "\\e").replace("`", ""))


def write_man_pages(output_directory: Path) -> None:
    """Writes a page for each header, and for each function a link to its header's page."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for header in list_headers():
        introduction, *rest = parse_entries(header)
        page = f"weft_{header.stem}.h"
        names = [name for entry in rest for name in entry.list_functions()]
        summary = escape_roff(" ".join(introduction.prose.split(".")[0].split()))
        lines = [f'.TH {page} 3 "" weft', ".SH NAME",
                 f"{', '.join([page] + names)} \\- {summary}",
                 ".SH SYNOPSIS", f".B #include <weft/{header.name}>", ".SH DESCRIPTION",
                 escape_roff(introduction.prose)]
        for entry in rest:
            lines += [".PP", ".nf", ".ft B", escape_roff(entry.code), ".ft", ".fi",
                      ".RS", escape_roff(entry.prose), ".RE"]
        (output_directory / f"{page}.3").write_text("\n".join(filter(None, lines)) + "\n")
        for name in names:
            (output_directory / f"{name}.3").write_text(f".so man3/{page}.3\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["markdown"]:
        print(render_markdown())
    elif len(sys.argv) == 3 and sys.argv[1] == "man":
        write_man_pages(Path(sys.argv[2]))
    else:
        sys.exit(__doc__)

"""Draws weft's speedup over its fastest peer as an SVG bar chart with a logarithmic scale."""

import math
from html import escape
from pathlib import Path

# In pixels. BASELINE_X is the position of a ratio of 1.
MIN_WIDTH, BASELINE_X, PIXELS_PER_DOUBLING, ROW_HEIGHT, VALUE_WIDTH = 720, 400, 85, 20, 55


def write_chart(ratios: dict[str, float], path: Path) -> None:
    max_length = PIXELS_PER_DOUBLING * math.log2(max(ratios.values(), default=1))
    width = max(MIN_WIDTH, round(BASELINE_X + max_length + VALUE_WIDTH))
    height = ROW_HEIGHT * (len(ratios) + 2)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{BASELINE_X}" y="15" text-anchor="middle" font-weight="bold">The fastest '
        "peer ÷ weft, on one worker</text>"]
    for index, (label, ratio) in enumerate(ratios.items()):
        top = ROW_HEIGHT * (index + 1.5)
        length = PIXELS_PER_DOUBLING * math.log2(ratio)
        elements += [
            f'<text x="8" y="{top + 11}">{escape(label)}</text>',
            f'<rect x="{BASELINE_X + min(length, 0):.0f}" y="{top}" width="{abs(length):.0f}" '
            f'height="14" fill="{"#2b7bba" if ratio >= 1 else "#d9822b"}"/>',
            f'<text x="{BASELINE_X + max(length, 0) + 5:.0f}" y="{top + 11}">{ratio:.2f}×</text>']
    elements.append(f'<path d="M{BASELINE_X} {ROW_HEIGHT + 5}V{height - 5}" stroke="black"/></svg>')
    path.write_text("\n".join(elements) + "\n", encoding="utf-8")

"""What a check gives back, or raises."""

import dataclasses
import importlib
from collections.abc import Sequence
from typing import Any

_SVG_HEAD = '<svg xmlns="http://www.w3.org/2000/svg" '
_COLOURS = {
    'class="right"': 'fill="#e4e7eb"',
    'class="wrong"': 'fill="#d1242f"',
    'class="grid"': 'fill="none" stroke="#333" vector-effect="non-scaling-stroke"',
}


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    text: str
    """As `tilebed check` prints it."""

    subjects: list[dict[str, Any]]
    """One for each configuration, with the fields of the command's JSON."""

    def __repr__(self) -> str:
        return self.text


class GemmFailure(AssertionError):
    """A GEMM is wrong. In a notebook it also draws the wrong elements."""

    def __init__(self, text: str, error_maps: Sequence[str] = (), report: Report | None = None) -> None:
        super().__init__(text)
        self.report = report
        """That of check_gemm."""

        self.error_maps = [_standalone(svg) for svg in error_maps]
        """SVG images of D, with its wrong elements in red."""

    def _render_traceback_(self) -> list[str]:
        """IPython calls this to show an exception that nothing caught."""
        display = importlib.import_module("IPython.display").display
        for svg in self.error_maps:
            display({"image/svg+xml": svg, "text/plain": ""}, raw=True)
        return [f"{type(self).__name__}: {self}"]


def _standalone(svg: str) -> str:
    """The testbed's drawings rely on its page's style sheet."""
    for style, attributes in _COLOURS.items():
        svg = svg.replace(style, attributes)
    return svg.replace("<svg ", _SVG_HEAD)

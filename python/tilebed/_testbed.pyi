_Operand = (
    tuple[int, int, int] | None
)  # the address, rows and columns of packed float64, which may be rounded

def serve(subjects: object, /) -> int:
    """Answers `tilebed check` on descriptor 3 until it is closed, and gives the exit status."""

def judge(
    types: str,
    alpha: float,
    beta: float,
    activation: str,
    rms: bool,
    fast_accum: bool,
    /,
    *operands: _Operand,
) -> tuple[str, str, str, str] | None:
    """The operands are D, A, B, C, the two scales and the bias.

    A failure gives the check, its message, and the wrong elements as text and as SVG.
    """

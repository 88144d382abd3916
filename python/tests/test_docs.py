"""The manual's Python code runs. Where it asks for a GPU and there is none, it gets the simulator."""

import re
from pathlib import Path

import pytest
import torch

import tilebed


@pytest.mark.parametrize("page", ["python.md", "python-testing.md", "linear.md"])
def test_the_manuals_code_runs(page: str) -> None:
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    code = "".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    assert "import" in code
    with tilebed.simulate():
        exec(code if torch.cuda.is_available() else code.replace('"cuda"', '"cpu"'), {"__name__": "__main__"})

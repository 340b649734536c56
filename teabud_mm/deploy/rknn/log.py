"""What the toolkit's verbose log says of a build."""

import re
from dataclasses import dataclass

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ROW = re.compile(
    r"^D RKNN: \S+ \d+ +(?P<op>\S+) +(?P<type>\S+) +(?P<target>NPU|CPU|GPU) +\S+ +(?P<shape>\S+) +"
    r"\d+/\d+/(?P<cycles>\d+) +(?P<kb>\d+) +(?P<name>.*?) *$",
    re.MULTILINE,
)
_ENDS = ("InputOperator", "OutputOperator")


@dataclass(frozen=True)
class Layer:
    """A row of the compiler's table. ``cycles`` is the larger of its NPU and memory estimates."""

    op: str
    type: str
    target: str
    shape: str
    cycles: int
    kb: int
    name: str


def error_lines(log: str) -> list[str]:
    """The toolkit can log these and still return 0, for a model that is wrong on the board."""
    # The compiler's lines can land behind a progress bar.
    return re.findall(r"^E .*|E RKNN: .*", _COLOUR.sub("", log), re.MULTILINE)


def read_layers(log: str) -> list[Layer]:
    table = _COLOUR.sub("", log).rpartition("Network Layer Information Table")[2]
    return [
        Layer(op, kind, target, shape, int(cycles), int(kb), name)
        for op, kind, target, shape, cycles, kb, name in _ROW.findall(table)
    ]


def summarise(layers: list[Layer]) -> dict:
    off_npu = [layer for layer in layers if layer.target != "NPU" and layer.op not in _ENDS]
    return dict(
        ops=len(layers),
        cpu_ops=len(off_npu),
        cpu_op_names=[layer.name for layer in off_npu],
        float16_ops=sum(layer.type == "FLOAT16" for layer in layers),
        npu_cycles=sum(layer.cycles for layer in layers),
        npu_rw_kb=sum(layer.kb for layer in layers),
    )


def without_paths(log: str) -> str:
    """Remove the folders of Python files, since a bundle's log is given to others."""
    return re.sub(r"/[^\n\"]*/(?=[\w.-]+\.py\b)", "", log)

"""Writes Triton's LLVM IR for a matrix multiply and a softmax. It needs no GPU.

usage: triton_kernels.py PROCESSOR

Writes NAME.ll, and NAME.json with what a launch needs to know, in the current directory.
"""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(product, left, right, depth, SIZE: tl.constexpr, STEP: tl.constexpr):
    """Each program makes SIZE rows of a product with SIZE columns."""
    rows, columns, steps = tl.program_id(0) * SIZE + tl.arange(0, SIZE), tl.arange(0, SIZE), tl.arange(0, STEP)
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for start in range(0, depth, STEP):
        a = tl.load(left + rows[:, None] * depth + (start + steps)[None, :])
        b = tl.load(right + (start + steps)[:, None] * SIZE + columns[None, :])
        total += tl.dot(a, b)
    tl.store(product + rows[:, None] * SIZE + columns[None, :], total)


@triton.jit
def softmax(result, source, width, BLOCK: tl.constexpr):
    """Each program does one row."""
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * width + columns
    row = tl.load(source + places, mask=columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(result + places, weights / tl.sum(weights, axis=0), mask=columns < width)


def main(processor: str) -> None:
    target = GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)
    kernels = [
        (matmul, {"product": "*fp32", "left": "*fp16", "right": "*fp16", "depth": "i32"}, {"SIZE": 32, "STEP": 16}),
        (softmax, {"result": "*fp32", "source": "*fp32", "width": "i32"}, {"BLOCK": 512}),
    ]
    for kernel, signature, constants in kernels:
        source = ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)
        compiled = triton.compile(source, target=target)
        launch = {"work_items": compiled.metadata.num_warps * target.warp_size, "lds_bytes": compiled.metadata.shared}
        Path(f"{compiled.name}.ll").write_text(compiled.asm["llir"])
        Path(f"{compiled.name}.json").write_text(json.dumps(launch))


if __name__ == "__main__":
    main(sys.argv[1])

"""LLVM IR that grows in one direction, to find the places where compile time stops being linear."""

from collections.abc import Callable


def kernel(body: str, name: str = "k") -> str:
    """`body` starts from the lane's `%x0`, and ends with its `%result`."""
    return f"""define amdgpu_kernel void @{name}(ptr addrspace(1) %p) {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %x0 = load i32, ptr addrspace(1) %at
{body}
  store i32 %result, ptr addrspace(1) %at
  ret void
}}
"""


def chain(count: int, salt: int = 0) -> str:
    steps = (f"  %y{n} = mul i32 %x{n}, %id\n  %x{n + 1} = xor i32 %y{n}, {n + salt}\n" for n in range(count))
    return "".join(steps) + f"  %result = add i32 %x{count}, 0"


def blocks(count: int) -> str:
    steps = (
        f"b{n}:\n  %c{n} = icmp ugt i32 %x{n}, {n}\n  br i1 %c{n}, label %t{n}, label %j{n}\n"
        f"t{n}:\n  store i32 %x{n}, ptr addrspace(1) %p\n  %y{n} = mul i32 %x{n}, %id\n  br label %j{n}\n"
        f"j{n}:\n  %x{n + 1} = phi i32 [%x{n}, %b{n}], [%y{n}, %t{n}]\n  br label %b{n + 1}\n"
        for n in range(count)
    )
    return kernel("  br label %b0\n" + "".join(steps) + f"b{count}:\n  %result = add i32 %x{count}, 0")


def loops(depth: int) -> str:
    heads = (
        f"h{n}:\n  %x{n + 1} = phi i32 [%x{n}, %{f'h{n - 1}' if n else 'entry'}], [%y{n}, %l{n}]\n"
        f"  br label %{f'h{n + 1}' if n + 1 < depth else f'l{n}'}\n"
        for n in range(depth)
    )
    latches = (
        f"l{n}:\n  %y{n} = mul i32 %{f'y{n + 1}' if n + 1 < depth else f'x{depth}'}, %id\n"
        f"  %c{n} = icmp ugt i32 %y{n}, {n}\n  br i1 %c{n}, label %h{n}, label %{f'l{n - 1}' if n else 'done'}\n"
        for n in reversed(range(depth))
    )
    return kernel("  br label %h0\n" + "".join([*heads, *latches]) + "done:\n  %result = add i32 %y0, 0")


def live_values(count: int) -> str:
    loads = (f"  %v{n} = load volatile i32, ptr addrspace(1) %at\n" for n in range(count))
    stores = (f"  store volatile i32 %v{n}, ptr addrspace(1) %at\n" for n in range(count))
    return kernel("".join([*loads, *stores]) + "  %result = add i32 %x0, 0")


def switch(count: int) -> str:
    cases = " ".join(f"i32 {3 * n}, label %c{n}" for n in range(count))
    arms = "".join(f"c{n}:\n  %y{n} = mul i32 %id, {2 * n + 3}\n  br label %done\n" for n in range(count))
    incoming = ", ".join(f"[%y{n}, %c{n}]" for n in range(count))
    return kernel(f"  switch i32 %x0, label %done [{cases}]\n{arms}done:\n  %result = phi i32 [0, %entry], {incoming}")


# Each with the smaller of its two sizes.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "Instructions in a block": (lambda count: kernel(chain(count)), 10_000),
    "Blocks": (blocks, 2_000),
    "Loop depth": (loops, 100),
    "Live values": (live_values, 2_000),
    "Switch cases": (switch, 2_000),
    "Functions": (lambda count: "".join(kernel(chain(10, n), f"k{n}") for n in range(count)), 500),
}

"""Compiles one file through a running daemon, with a client that is generated from the .proto.

    pip install grpcio-tools blake3
    python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. amdc/v1/compiler.proto
    amdc daemon start
    PYTHONPATH=. python examples/python/client.py ~/.cache/amdc/daemon/socket examples/saxpy.ll gfx1030 gfx1100
"""

import sys
from pathlib import Path

import grpc
from amdc.v1 import compiler_pb2, compiler_pb2_grpc
from blake3 import blake3


def main(socket: str, path: Path, targets: list[str]) -> int:
    content = path.read_bytes()
    # gRPC would name the socket's path as the authority, which HTTP/2 does not allow.
    options = [("grpc.default_authority", "amdc"), ("grpc.max_receive_message_length", -1)]
    with grpc.insecure_channel(f"unix:{socket}", options) as channel:
        compiler = compiler_pb2_grpc.CompilerStub(channel)
        request = compiler_pb2.CompileRequest(digest=blake3(content).digest(), targets=targets)
        [response] = compiler.Compile(iter([request]))
        if response.source_needed:
            request.content = content
            [response] = compiler.Compile(iter([request]))
    for diagnostic in response.diagnostics:
        print(f"{path}:{diagnostic.line}:{diagnostic.column}: {diagnostic.message}", file=sys.stderr)
    for output in response.outputs:
        Path(f"{path.stem}-{output.target}.{output.extension}").write_bytes(output.content)
    return 1 if response.diagnostics else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))

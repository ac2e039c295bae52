"""Compiles CUDA sources with NVRTC alone, with no GPU and no driver, and checks what comes out.

    python3 nvrtc.py TOOLKITS KERNELS.json

TOOLKITS/12 and TOOLKITS/13 hold NVIDIA's wheels. KERNELS.json lists each kernel's `name`, `file`, compute
`capability`, major version of `cuda`, and whether it must use `tensor_cores`. Results are kept in
TOOLKITS/compiled, by all that they depend on.
"""

import ctypes
import functools
import hashlib
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


@functools.cache
def library(toolkit: Path) -> ctypes.CDLL:
    # NVRTC opens its builtins by name, and finds them only if they are already loaded.
    ctypes.CDLL(str(next(toolkit.rglob("libnvrtc-builtins.so.*"))))
    return ctypes.CDLL(str(next(toolkit.rglob("libnvrtc.so.*"))))


def run_nvrtc(toolkit: Path, source: bytes, options: list[str]) -> dict[str, Any]:
    nvrtc, program = library(toolkit), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernel.cu", 0, None, None)
    arguments = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    compiled = nvrtc.nvrtcCompileProgram(program, len(options), arguments) == 0

    def output(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    ptx = output("PTX") if compiled else ""
    result = {"compiled": compiled, "log": output("ProgramLog"), "mma": "mma.sync" in ptx}
    result["atomics"] = bool(re.search(r"\b(atom|red)\.", ptx))
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return result


def renumbered(source: bytes) -> bytes:
    """With its variables numbered as they appear. CubeCL numbers those of shared memory anew on each run."""
    numbers: dict[bytes, int] = {}
    return re.sub(rb"(?<![.\w])v\d+\b", lambda name: b"v%d" % numbers.setdefault(name[0], len(numbers)), source)


def examine(toolkits: Path, kernel: dict[str, Any]) -> tuple[int, list[str]]:
    """A kernel's registers, and what is wrong with it."""
    toolkit, source = toolkits / str(kernel["cuda"]), Path(kernel["file"]).read_bytes()
    # As CubeCL names it.
    architecture = f"sm_{kernel['capability']}{'a' if kernel['capability'] >= 90 else ''}"
    includes = sorted([*toolkit.glob("nvidia/*/include"), *toolkit.glob("nvidia/*/include/cccl")])
    options = [f"--gpu-architecture={architecture}", "--ptxas-options=-v", *(f"-I{folder}" for folder in includes)]
    versions = sorted(folder.name for folder in toolkit.glob("*.dist-info"))
    inputs = json.dumps([options, versions]).encode() + renumbered(source) + Path(__file__).read_bytes()
    key = hashlib.sha256(inputs).hexdigest()
    kept = toolkits / "compiled" / key
    if not kept.exists():
        draft = Path(kernel["file"]).name + ".draft"
        kept.with_name(draft).write_text(json.dumps(run_nvrtc(toolkit, source, options)))
        kept.with_name(draft).replace(kept)
    result = json.loads(kept.read_text())

    registers = re.search(r"Used (\d+) registers", result["log"])
    if not result["compiled"] or registers is None:
        return 0, [result["log"][:2000]]
    # An array that is indexed at run time goes on the stack, which is as slow as a spill.
    local = re.findall(r"\b[1-9]\d* bytes (?:stack frame|spill stores|spill loads)", result["log"])
    lacks = ["no tensor-core instruction"] * (kernel["tensor_cores"] and not result["mma"])
    return int(registers[1]), local + lacks + ["atomics"] * result["atomics"]


def main() -> None:
    toolkits, kernels = Path(sys.argv[1]).resolve(), json.loads(Path(sys.argv[2]).read_text())
    (toolkits / "compiled").mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(functools.partial(examine, toolkits), kernels))
    for kernel, (_, faults) in zip(kernels, results, strict=True):
        if faults:
            print(f"{kernel['name']}: {', '.join(faults)}")
    print(f"{len(kernels)} kernels, in at most {max(registers for registers, _ in results)} registers")
    sys.exit(any(faults for _, faults in results))


if __name__ == "__main__":
    main()

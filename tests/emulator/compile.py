"""Compiles a CUDA kernel for the emulator: python3 compile.py KERNEL.cu KERNEL.so"""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path


def instruction(match: re.Match[str]) -> str:
    operands = re.findall(r'"=?\w"\(([^)]*)\)', match["operands"])
    in_order = (operands[int(number)] for number in re.findall(r"%(\d+)", match["text"]))
    return f"{match['name'].replace('.', '_')}({', '.join(in_order)});"


def translate(source: str) -> str:
    (name,) = re.findall(r"__launch_bounds__\(\d+\)\s+(\w+)", source)
    source = re.sub(r"#include .*|typedef [a-z ]+ u?int\d+_t;", "", source)
    source = re.sub(r"extern __shared__ __align__\(\d+\) char (\w+)\[\];", r"char* \1 = emulator->shared;", source)
    source = re.sub(r'asm (volatile)?\("(?P<name>\S+) (?P<text>[^"]*)"(?P<operands>.*)\);', instruction, source)
    return f'{source}\nextern "C" void enter(Emulator* e, void** a) {{ emulator = e; call({name}, a); }}\n'


def fingerprint(kernel: str) -> str:
    """The same however the variables are numbered, which CubeCL does anew on each run."""
    numbers: dict[str, int] = {}
    renumbered = re.sub(r"(?<![.\w])v\d+\b", lambda name: f"v{numbers.setdefault(name[0], len(numbers))}", kernel)
    return hashlib.sha256(renumbered.encode()).hexdigest()


def main() -> None:
    kernel, library = translate(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    kept, draft = library.with_stem(fingerprint(kernel)), f"{library}.{os.getpid()}"
    if not kept.exists():
        options = ["-std=c++17", "-O1", "-mfma", "-fno-strict-aliasing", "-w", "-fmax-errors=3", "-shared", "-fPIC"]
        header = Path(__file__).with_name("kernel.h")
        subprocess.run(
            ["g++", "-include", header, *options, "-o", draft, "-xc++", "-"], input=kernel, text=True, check=True
        )
        os.replace(draft, kept)
    os.symlink(kept.name, draft)
    os.replace(draft, library)


if __name__ == "__main__":
    main()

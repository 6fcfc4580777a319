"""Makes of a project's file one that stands alone and has a few kernels."""

import re

from commands import output

from .packages import Source

EXTENSIONS = ["fp16", "fp64", "subgroups", "byte_addressable_store", "int64_base_atomics"]
EXTENSIONS += [f"{space}_int32_{kind}_atomics" for space in ("global", "local") for kind in ("base", "extended")]
ATTRIBUTES = r"(?:__attribute__\s*\(\((?:[^()]|\([^()]*(?:\([^()]*\)[^()]*)*\))*\)\)\s*)*"
KERNEL = re.compile(rf"{ATTRIBUTES}\b(?:__)?kernel\s+{ATTRIBUTES}void\s+{ATTRIBUTES}(\w+)\s*\([^{{;]*\{{")


def preprocess(source: Source, clang: str) -> str:
    """Once, for no particular GPU, so that both compilers get the same text."""
    extensions = ",".join(["-all", *(f"+cl_khr_{name}" for name in EXTENSIONS)])
    # In C99 a plain `inline` function has no body to call.
    defines = [f"-D{define}" for define in [*source.defines, "inline=static inline", "M_PI_F=M_PI_F"]]
    language = ["-x", "cl", f"-cl-std={source.standard}", "-cl-no-stdinc", "-Xclang", f"-cl-ext={extensions}"]
    includes = ["-I", source.include] if source.include else []
    return output(clang, "-target", "spir64", *language, *defines, *includes, "-w", "-E", "-P", "-", text=source.text)


def end_of_body(text: str, inside: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, inside):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(text)


def cut(text: str, names: str, most: int) -> tuple[str, list[str]]:
    """The text with no more than `most` kernels, spread evenly over those whose name matches, and their names."""
    kernels = list(KERNEL.finditer(text))
    wanted = [kernel[1] for kernel in kernels if re.fullmatch(names, kernel[1])]
    count = min(most, len(wanted))
    kept = [wanted[index * len(wanted) // count] for index in range(count)]
    for kernel in reversed(kernels):
        if kernel[1] not in kept:
            text = text[: kernel.start()] + text[end_of_body(text, kernel.end()) :]
    return text, kept

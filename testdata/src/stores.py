"""Writes the files whose makers' tools cannot be installed, from the layouts that those state.

usage: stores.py HOST.so PROCESSOR.hsaco...

HOST.so is a HIP library with one module, and the code objects are that module's.
"""

import lzma
import struct
import subprocess
import sys
from pathlib import Path

import msgpack

HOST = "lib/libdemo.so"
BLOBS_START = 64


def kpack(code: dict[str, bytes], is_compressed: bool) -> bytes:
    """Returns an archive in which HOST and another library have these code objects."""
    modules: dict[str, dict[str, object]] = {f"{HOST}#0": {}, "lib/libother.so#0": {}}
    blobs = []
    for rows in modules.values():
        for gpu, data in code.items():
            rows[gpu] = {
                "type": "hsaco",
                "ordinal": len(blobs),
                "original_size": len(data),
            }
            blobs.append(data)

    table: dict[str, object] = {
        "format_version": 1,
        "group_name": "demo",
        "gfx_arch_family": "-".join(code),
        "gfx_arches": list(code),
        "toc": modules,
    }
    if is_compressed:
        body = struct.pack("<I", len(blobs))
        for frame in map(zstd, blobs):
            body += struct.pack("<I", len(frame)) + frame
        table["compression_scheme"] = "zstd-per-kernel"
        table["zstd_offset"] = BLOBS_START
        table["zstd_size"] = len(body)
    else:
        body = b""
        places = []
        for blob in blobs:
            places.append({"offset": BLOBS_START + len(body), "size": len(blob)})
            body += blob
        table["compression_scheme"] = "none"
        table["blobs"] = places

    header = struct.pack("<4sIQ", b"KPAK", 1, BLOBS_START + len(body))
    return header.ljust(BLOBS_START, b"\0") + body + bytes(msgpack.packb(table))


def zstd(data: bytes) -> bytes:
    command = ["zstd", "--no-check", f"--stream-size={len(data)}"]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def write_kpack_host(library: Path, output: str) -> None:
    """Writes the library with a reference to archives in place of its code."""
    reference = {
        "kpack_search_paths": ["../.kpack/demo_@GFXARCH@.kpack"],
        "kernel_name": HOST,
    }
    Path("reference").write_bytes(msgpack.packb(reference))
    subprocess.run(
        ["objcopy", "--dump-section=.hip_fatbin=bundle", library, output], check=True
    )
    bundle = Path("bundle").read_bytes()
    data = library.read_bytes().replace(bundle, bytes(len(bundle)))
    Path(output).write_bytes(data.replace(b"FPIH\1\0\0\0", b"HIPK\1\0\0\0"))
    subprocess.run(
        ["objcopy", "--add-section=.rocm_kpack_ref=reference", output], check=True
    )


def aks2(images: dict[str, bytes]) -> bytes:
    directory = b""
    contents = b""
    for name, data in images.items():
        text = name.encode() + b"\0"
        directory += struct.pack("<5I", 0, 0, len(contents), len(data), len(text))
        directory += text
        contents += data
    raw = directory + contents
    header = struct.pack("<4s3I", b"AKS2", len(raw), len(images), len(directory))
    return header + lzma.compress(raw)


def metal_library(functions: dict[str, int]) -> bytes:
    """Returns a library for macOS 14 whose functions, of these types, hold only zeros."""
    rows = b""
    for name, kind in functions.items():
        tags = {
            b"NAME": name.encode() + b"\0",
            b"TYPE": bytes([kind]),
            b"VERS": struct.pack("<4H", 2, 6, 3, 1),
            b"MDSZ": struct.pack("<Q", 100),
        }
        row = b"".join(
            tag + struct.pack("<H", len(it)) + it for tag, it in tags.items()
        )
        rows += struct.pack("<I", len(row) + 8) + row + b"ENDT"

    header = struct.Struct("<4s3H2B2H9Q")
    code = header.size + 4 + len(rows)
    code_size = 100 * len(functions)
    spans = [header.size, len(rows), code, 0, code, 0, code, code_size]
    start = header.pack(b"MTLB", 0x8001, 2, 7, 0, 0x81, 14, 0, code + code_size, *spans)
    return start + struct.pack("<I", len(functions)) + rows + bytes(code_size)


def main() -> None:
    code = {Path(path).stem: Path(path).read_bytes() for path in sys.argv[2:]}
    write_kpack_host(Path(sys.argv[1]), "libdemo.so")
    for gpu, data in code.items():
        Path(f"demo_{gpu}.kpack").write_bytes(kpack({gpu: data}, True))
        # Early names have no processor, and a kernel that did not compile has no bytes.
        images = {f"a--Arch_{gpu}": data, "failed": b"", "b-Gpu-MI200": data}
        Path(f"attn_fwd_{gpu}.aks2").write_bytes(aks2(images))
    Path("zstd.kpack").write_bytes(kpack(code, True))
    Path("plain.kpack").write_bytes(kpack(code, False))
    Path("demo.metallib").write_bytes(metal_library({"add": 2, "shade": 1, "help": 4}))


if __name__ == "__main__":
    main()

"""Holds a report to a plain scan for the signatures of device code.

usage: fatbundle list --json FOLDER | scan.py FOLDER

Ends with 1 where a file has more images by their signatures than the report lists.
This shares no code with fatbundle, and knows nothing of sections or symbols.
"""

import json
import mmap
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ELF = b"\x7fELF\x02\x01\x01"
SPIRV = b"\x03\x02\x23\x07"
OP_CAPABILITY = 0x00020011
EM_CUDA = 190
EM_INTELGT = 205
EM_AMDGPU = 224
GPU_MACHINES = (EM_CUDA, EM_INTELGT, EM_AMDGPU)
SECTION_HEADER_SIZE = 64
FATBIN_HEADER_SIZE = 16
ARCHIVE_MAGIC = b"!<arch>\n"
MEMBER_HEADER_SIZE = 60
# A zstd frame's first block ends within so many bytes.
FIRST_BLOCK_SIZE = 132 << 10
# A file that starts with one of these is device code as a whole.
WHOLE_FILES = (b"KPAK", b"AKS2", b"MTLB")

Data = mmap.mmap | bytes


class Hit(NamedTuple):
    """So many images, and the offset before which no other one starts."""

    images: int
    end: int


def fatbin(data: Data, start: int) -> Hit | None:
    (size,) = struct.unpack_from("<Q", data, start + 8)
    offset = start + FATBIN_HEADER_SIZE
    end = offset + size
    images = 0
    while offset < end:
        header_size, payload_size = struct.unpack_from("<IQ", data, offset + 4)
        if header_size == 0:
            return None
        offset += header_size + payload_size
        images += 1
    return Hit(images, end) if offset == end else None


def elf(data: Data, start: int) -> Hit | None:
    (machine,) = struct.unpack_from("<H", data, start + 18)
    (table,) = struct.unpack_from("<Q", data, start + 40)
    row_size, sections = struct.unpack_from("<2H", data, start + 58)
    # A compiler keeps headers without sections, which it fills in for its output.
    if machine not in GPU_MACHINES or row_size != SECTION_HEADER_SIZE or sections < 2:
        return None
    return Hit(1, start + table + sections * row_size)


def spirv(data: Data, start: int) -> Hit | None:
    schema, first_word = struct.unpack_from("<2I", data, start + 16)
    return Hit(1, start + 1) if schema == 0 and first_word == OP_CAPABILITY else None


def zstd(data: Data, start: int) -> Hit | None:
    block = data[start : start + FIRST_BLOCK_SIZE]
    command = "zstd -dc --long=31 | head -c 64"
    run = subprocess.run(
        command, shell=True, input=block, capture_output=True, check=False
    )
    head = run.stdout
    is_elf = head.startswith(ELF) and elf(head, 0) is not None
    is_spirv = head.startswith(SPIRV) and spirv(head, 0) is not None
    return Hit(1, start + 1) if is_elf or is_spirv else None


def compressed_bundle(data: Data, start: int) -> Hit | None:
    version, method = struct.unpack_from("<2H", data, start + 4)
    return Hit(1, start + 1) if version in (1, 2, 3) and method in (0, 1) else None


def intel_archive(data: Data, start: int) -> Hit | None:
    offset = start + len(ARCHIVE_MAGIC)
    while data[offset + 58 : offset + MEMBER_HEADER_SIZE] == b"`\n":
        size = int(data[offset + 48 : offset + 58])
        offset += MEMBER_HEADER_SIZE + size + size % 2
    return Hit(1, offset)


SIGNATURES: dict[bytes, Callable[[Data, int], Hit | None]] = {
    b"\x50\xed\x55\xba\x01\0\x10\0": fatbin,
    ELF: elf,
    SPIRV: spirv,
    b"\x28\xb5\x2f\xfd": zstd,
    b"CCOB": compressed_bundle,
    ARCHIVE_MAGIC + b"pad_0": intel_archive,
}


def count_images(data: Data) -> int:
    if data[:4] in WHOLE_FILES:
        return 1

    candidates = []
    for signature in SIGNATURES:
        offset = -1
        while (offset := data.find(signature, offset + 1)) >= 0:
            candidates.append((offset, signature))

    images = 0
    end = 0
    for offset, signature in sorted(candidates):
        if offset < end:
            continue
        try:
            hit = SIGNATURES[signature](data, offset)
        except struct.error:
            continue
        if hit and hit.end <= len(data):
            images += hit.images
            end = hit.end
    return images


def count_in_file(path: Path) -> int:
    if path.is_symlink() or not path.is_file() or path.stat().st_size == 0:
        return 0
    with (
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return count_images(data)


def main() -> int:
    files = json.load(sys.stdin)["files"]
    listed = {Path(file["path"]): len(file["images"]) for file in files}

    status = 0
    total = 0
    for path in sorted(Path(sys.argv[1]).rglob("*")):
        found = count_in_file(path)
        total += found
        if found > listed.get(path, 0):
            print(f"{path}: {found} images by signature, {listed.get(path, 0)} listed")
            status = 1
    print(f"{total} by their signatures")
    return status


if __name__ == "__main__":
    sys.exit(main())

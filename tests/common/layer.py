"""Writes a layer to standard output, with just the entries that the arguments name.

`a/` is a folder, `a/:MODE:UID` one with other rights, `a>b` a symbolic link, `a^b` a hard link, `a=FILE` a copy of a
file, and all else an empty file.
"""

import io
import sys
import tarfile
from pathlib import Path


def add(layer: tarfile.TarFile, text: str) -> None:
    entry = tarfile.TarInfo(text)
    data = b""
    if ">" in text:
        entry.type = tarfile.SYMTYPE
        entry.name, entry.linkname = text.split(">")
    elif "^" in text:
        entry.type = tarfile.LNKTYPE
        entry.name, entry.linkname = text.split("^")
    elif "=" in text:
        entry.name, source = text.split("=")
        data = Path(source).read_bytes()
    elif "/:" in text:
        entry.type = tarfile.DIRTYPE
        entry.name, mode, owner = text.split(":")
        entry.mode = int(mode, 8)
        entry.uid = int(owner)
    elif text.endswith("/"):
        entry.type = tarfile.DIRTYPE
        entry.mode = 0o755
    entry.size = len(data)
    layer.addfile(entry, io.BytesIO(data))


with tarfile.open(fileobj=sys.stdout.buffer, mode="w|") as output:
    for argument in sys.argv[1:]:
        add(output, argument)

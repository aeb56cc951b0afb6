"""Builds a container image as `docker save` writes it, and unpacks one, with nothing but Python.

usage: container_image.py build ARCHIVE FOLDER LAYER...
       container_image.py unpack ARCHIVE FOLDER

Each LAYER is a list of globs below FOLDER, with commas between them. Layers are compressed with gzip.
"""

import gzip
import hashlib
import io
import json
import shutil
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

MEDIA_TYPE = "application/vnd.oci.image."
PIECE_BYTES = 16 << 20


def digest_of(file: IO[bytes] | gzip.GzipFile) -> str:
    digest = hashlib.sha256()
    while piece := file.read(PIECE_BYTES):
        digest.update(piece)
    return "sha256:" + digest.hexdigest()


def name_of(descriptor: dict[str, Any]) -> str:
    return "blobs/" + str(descriptor["digest"]).replace(":", "/")


def add_file(archive: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    archive.addfile(entry, file)


def add_blob(archive: tarfile.TarFile, kind: str, file: IO[bytes]) -> dict[str, Any]:
    """Returns the blob's descriptor."""
    file.seek(0)
    descriptor = {"mediaType": MEDIA_TYPE + kind, "digest": digest_of(file), "size": file.tell()}
    add_file(archive, name_of(descriptor), file)
    return descriptor


def as_file(document: object) -> IO[bytes]:
    return io.BytesIO(json.dumps(document).encode())


def compress(piece: bytes) -> bytes:
    return gzip.compress(piece, compresslevel=6, mtime=0)


def add_layer(archive: tarfile.TarFile, folder: Path, globs: str) -> tuple[dict[str, Any], str]:
    """Returns the layer's descriptor and diff id. Its pieces are compressed side by side."""
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as layer:
        for glob in globs.split(","):
            for path in sorted(folder.glob(glob)):
                layer.add(path, str(path.relative_to(folder)))

    plain.seek(0)
    with tempfile.TemporaryFile() as packed, ThreadPoolExecutor() as pool:
        packed.writelines(pool.map(compress, iter(lambda: plain.read(PIECE_BYTES), b"")))
        plain.seek(0)
        return add_blob(archive, "layer.v1.tar+gzip", packed), digest_of(plain)


def build(path: str, folder: Path, layers: list[str]) -> None:
    with tarfile.open(path, "w") as archive:
        descriptors, diff_ids = zip(*(add_layer(archive, folder, globs) for globs in layers), strict=True)
        config = {"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": diff_ids}}
        manifest = {
            "schemaVersion": 2,
            "config": add_blob(archive, "config.v1+json", as_file(config)),
            "layers": descriptors,
        }
        index = {"schemaVersion": 2, "manifests": [add_blob(archive, "manifest.v1+json", as_file(manifest))]}
        add_file(archive, "index.json", as_file(index))
        add_file(archive, "oci-layout", as_file({"imageLayoutVersion": "1.0.0"}))


def open_file(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    file = archive.extractfile(name)
    if file is None:
        sys.exit(f"{name} is no file")
    return file


def open_blob(archive: tarfile.TarFile, descriptor: dict[str, Any]) -> IO[bytes]:
    name = name_of(descriptor)
    if digest_of(open_file(archive, name)) != descriptor["digest"]:
        sys.exit(f"{name} does not match its digest")
    return open_file(archive, name)


def unpack(path: str, folder: Path) -> None:
    """Checks every digest. The layers must have no whiteouts."""
    with tarfile.open(path) as archive, tempfile.TemporaryFile() as plain:
        index = json.load(open_file(archive, "index.json"))
        manifest = json.load(open_blob(archive, index["manifests"][0]))
        config = json.load(open_blob(archive, manifest["config"]))
        for descriptor, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True):
            plain.seek(0)
            plain.truncate()
            with gzip.open(open_blob(archive, descriptor)) as layer:
                shutil.copyfileobj(layer, plain, PIECE_BYTES)
            plain.seek(0)
            if digest_of(plain) != diff_id:
                sys.exit(f"{name_of(descriptor)} does not match its diff id")
            plain.seek(0)
            with tarfile.open(fileobj=plain) as files:
                files.extractall(folder)


if __name__ == "__main__":
    if sys.argv[1] == "build":
        build(sys.argv[2], Path(sys.argv[3]), sys.argv[4:])
    else:
        unpack(sys.argv[2], Path(sys.argv[3]))

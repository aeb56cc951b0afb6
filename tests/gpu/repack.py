"""Makes a wheel of an installed distribution again, which requires nothing.

usage: repack.py NAME.dist-info FOLDER
"""

import base64
import csv
import email
import hashlib
import io
import sys
import zipfile
from pathlib import Path

INSTALLERS_FILES = {"RECORD", "INSTALLER", "REQUESTED", "direct_url.json"}


def wheel_name(dist_info: Path) -> str:
    fields = email.message_from_string((dist_info / "WHEEL").read_text())
    return f"{dist_info.stem}-{fields['Tag']}.whl"


def shipped_files(dist_info: Path) -> list[str]:
    """Returns what RECORD lists, without what the installer has added."""
    names = []
    for row in csv.reader((dist_info / "RECORD").read_text().splitlines()):
        path = dist_info.parent / row[0]
        if row[0].startswith("..") or path.suffix == ".pyc" or not path.is_file():
            continue
        if path.parent == dist_info and path.name in INSTALLERS_FILES:
            continue
        names.append(row[0])
    return names


def without_requirements(metadata: bytes) -> bytes:
    lines = metadata.splitlines(keepends=True)
    return b"".join(line for line in lines if not line.startswith(b"Requires-Dist:"))


def main() -> None:
    dist_info = Path(sys.argv[1])
    record = io.StringIO()
    rows = csv.writer(record)
    with zipfile.ZipFile(Path(sys.argv[2]) / wheel_name(dist_info), "w") as wheel:
        for name in shipped_files(dist_info):
            path = dist_info.parent / name
            data = path.read_bytes()
            if path == dist_info / "METADATA":
                data = without_requirements(data)
            entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
            wheel.writestr(entry, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest())
            rows.writerow([name, f"sha256={digest.decode().rstrip('=')}", len(data)])

        rows.writerow([f"{dist_info.name}/RECORD", "", ""])
        wheel.writestr(f"{dist_info.name}/RECORD", record.getvalue())


if __name__ == "__main__":
    main()

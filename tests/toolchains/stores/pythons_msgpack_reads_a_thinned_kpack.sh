# A second reader follows a thinned archive's table to the code objects, as AMD's runtime does.
cat > read.py << 'END'
import struct
import subprocess
import sys

import msgpack

data = open(sys.argv[1], "rb").read()
magic, version, start = struct.unpack_from("<4sIQ", data)
table = msgpack.unpackb(data[start:])
assert (magic, version, table["gfx_arches"]) == (b"KPAK", 1, ["gfx1100"])
ordinal = table["toc"]["lib/libother.so#0"]["gfx1100"]["ordinal"]
if table["compression_scheme"] == "none":
    blob = table["blobs"][ordinal]
    sys.stdout.buffer.write(data[blob["offset"] :][: blob["size"]])
else:
    rest = data[table["zstd_offset"] + 4 :]
    for _ in range(ordinal + 1):
        (size,) = struct.unpack_from("<I", rest)
        frame = rest[4:][:size]
        rest = rest[4 + size :]
    subprocess.run(["zstd", "-dc"], input=frame, check=True)
END
for archive in plain zstd; do
    fatbundle thin $T/stores/$archive.kpack --for gfx1100 -o thin.kpack
    /usr/bin/python3 read.py thin.kpack | cmp - $T/stores/gfx1100.hsaco
done

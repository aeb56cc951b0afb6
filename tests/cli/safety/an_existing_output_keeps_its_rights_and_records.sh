# Replacing what lies in an output opens it to nobody, and leaves no record of it stale.
mkdir in out
gcc -shared $T/cuda/cuda.o -o in/k.so
chmod 755 in in/k.so
install -m 750 in/k.so single.so
fatbundle thin in/k.so --for sm_80 -o single.so
equal "$(stat -c %a single.so)" 750

install -m 750 in/k.so out/k.so
echo public > in/site.cfg
install -m 600 /dev/null out/site.cfg
sha256sum out/k.so out/site.cfg > SHA256SUMS
fatbundle thin in --for sm_80 -o out
equal "$(stat -c %a out/k.so out/site.cfg | xargs)" '750 600'
smaller out/k.so in/k.so
sha256sum --check --quiet SHA256SUMS

# The input's folder keeps one user out with its ACL.
python3 - << 'END'
import os, struct
rows = [(1, 7, -1), (2, 0, 1002), (4, 5, -1), (0x10, 5, -1), (0x20, 5, -1)]
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *row) for row in rows)
os.setxattr("in", "system.posix_acl_access", acl)
END
mkdir -m 755 open
fatbundle thin in --for sm_80 -o open
equal "$(stat -c %a open/k.so)" 700

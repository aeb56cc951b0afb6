# The renames that a killed run has left are finished only where the old file is still the one that it saw.
mkdir folder
gcc -shared $T/cuda/cuda.o -o folder/k.so
for name in same newer; do
    echo old > folder/$name
    touch -d @1000 folder/$name
    echo edited > folder/.fatbundle-${name:0:4}00.unfinished
done
python3 - << 'END'
import json
old = {"size": 4, "modified": {"secs_since_epoch": 1000, "nanos_since_epoch": 0}}
renames = [
    {"destination": name, "temporary": f".fatbundle-{name[:4]}00.unfinished", "old": old} for name in ("same", "newer")
]
with open("folder/.fatbundle-journal.unfinished", "w") as journal:
    json.dump({"renames": renames, "removals": [{"path": "k.so", "old": old}]}, journal)
END
echo new > folder/newer
fatbundle thin folder --for sm_80 -o folder
equal "$(cat folder/same folder/newer | xargs) $(targets folder/k.so)" 'edited new sm_80'
no_temporary_files

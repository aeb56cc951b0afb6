# Several wheels go to one folder, where pip takes them for 1.0+LABEL. The budget is for the packed result.
. "$TESTS/common/packages.sh"
mkdir -p root/demo other
cp $T/cuda/cuda.o root/demo
wheel_of root
wheel=demo-1.0-py3-none-any.whl
labelled=out/demo-1.0+h100-py3-none-any.whl
cp $wheel demo-1.0-1-py3-none-any.whl

fatbundle thin demo-*.whl --for h100 --local-version H100 --json -o out > report.json
equal "$(json '[.paths[].output] | join(" ")' < report.json)" "out/demo-1.0+h100-1-py3-none-any.whl $labelled"
equal "$(json '.paths[1] | [.before, .after, .files[0].path] | join(" ")' < report.json)" \
    "$(wc -c < $wheel) $(wc -c < $labelled) $wheel!demo/cuda.o"
passes out --runs-on h100
python3 -m pip install -q --no-index --find-links out --target site 'demo==1.0+h100'
prints 1.0+h100 env PYTHONPATH=site python3 -c 'import importlib.metadata as m; print(m.version("demo"))'
equal "$(targets site)" sm_90

status 2 fatbundle thin $wheel --for h100 --local-version h100 -o other/$wheel
says "${labelled#out/}"
status 2 fatbundle thin root/demo/cuda.o --for h100 --local-version h100 -o never/
says "no wheel"
absent never

fatbundle thin $wheel --for h100 -o other
thinned=$(wc -c < other/$wheel)
status 1 fatbundle size $wheel --budget "$thinned"
status 0 fatbundle size $wheel --for h100 --budget "$thinned"
status 1 fatbundle size $wheel --for h100 --budget $((thinned - 1))

# A pattern may match only one wheel.
fatbundle thin $wheel --for h100 -o single
cmp single/$wheel other/$wheel

# pinned_wheel NAME VERSION REQUIREMENT...
pinned_wheel() (
    mkdir -p "$1/$1-$2.dist-info" pinned
    cd "$1" || exit
    cp $T/cuda/cuda.o "$1.o"
    printf 'Metadata-Version: 2.1\nName: %s\nVersion: %s\n' "$1" "$2" > "$1-$2.dist-info/METADATA"
    for requirement in "${@:3}"; do echo "Requires-Dist: $requirement"; done >> "$1-$2.dist-info/METADATA"
    cp ../root/demo-1.0.dist-info/WHEEL "$1-$2.dist-info"
    find . -type f -printf '%P,,\n' > ../RECORD
    echo "$1-$2.dist-info/RECORD,," | cat ../RECORD - > "$1-$2.dist-info/RECORD"
    python3 -m zipfile -c "../pinned/$1-$2-py3-none-any.whl" ./*
)

# Pins among the wheels follow the new versions, and all others stay.
foreign='d==2.0+cu130; extra == "d"'
pinned_wheel a 1.0 'B.b (>=1, == 2.0.0+CU130) ; python_version >= "3"' c===3 "$foreign"
pinned_wheel b_b 2.0+cu130
pinned_wheel c 3
fatbundle thin pinned/*.whl --for h100 --local-version h100 -o repinned
python3 -m pip install -q --no-index --find-links repinned --target all a
test -d all/b_b-2.0+cu130.h100.dist-info
test -d all/c-3+h100.dist-info
grep -qF "$foreign" all/a-1.0+h100.dist-info/METADATA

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

# pip, uv, auditwheel and twine accept the wheels; the extras choose companions; uninstalling leaves nothing; and
# `repair` gives the wheel back.
. "$TESTS/common/packages.sh"
. "$TESTS/common/splitting.sh"
PATH=$TOOLCHAINS/publishing-tools/bin:$PATH
export UV_CACHE_DIR=$PWD/cache
tag=py3-none-manylinux_2_17_x86_64
build -shared
mkdir -p tree/{demo,demo-1.0.data/platlib/extra,demo-1.0.dist-info/licenses}
cp $file tree/demo
cp $file tree/demo/$file.1
cp $T/hip/libkernels.so tree/demo-1.0.data/platlib/extra
echo 'Some licence' > tree/demo-1.0.dist-info/licenses/TERMS
printf '%s\n' 'Metadata-Version: 2.4' 'Name: Demo' 'Version: 1.0' 'License-Expression: MIT' 'License-File: TERMS' \
    'Description-Content-Type: text/plain' 'Provides-Extra: all' 'Provides-Extra: sm80' '' \
    'A demo.' > tree/demo-1.0.dist-info/METADATA
printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: false' "Tag: $tag" > tree/demo-1.0.dist-info/WHEEL
(cd tree && record > ../RECORD && mv ../RECORD demo-1.0.dist-info && zip -qrD ../demo-1.0-$tag.whl .)
wheel=demo-1.0-$tag.whl

groups=(--for sm_80 --for sm_90 --for gfx90a)
fatbundle split $wheel "${groups[@]}" --json -o required > report.json
fatbundle split $wheel "${groups[@]}" --optional -o optional > /dev/null
taskset -c 0 fatbundle split $wheel "${groups[@]}" -o again > /dev/null
diff -r required again
equal "$(json '[.host, .companions[].path] | join(" ")' < report.json)" \
    "$(echo required/demo{,_device_{sm80,sm90,gfx90a,other}}-1.0-$tag.whl)"
prints 'Some licence' unzip -p required/demo_device_sm90-*.whl '*/licenses/TERMS'
status 0 twine check --strict {required,optional}/*.whl
audited() { $TOOLCHAINS/wheel-tools/bin/auditwheel show "$1" | tr '\n' ' ' | grep -o 'platform tag: "[^"]*"'; }
equal "$(audited required/$wheel)" "$(audited $wheel)"
prints manylinux audited required/demo_device_sm90-*.whl
passes required --runs-on sm_80,sm_90,gfx90a,gfx1100
equal "$(digests required/$wheel)" "$(digests $wheel)"
cp required/$wheel alone.whl
finds companion-missing alone.whl
says 'pip install' demo-device-sm90==1.0

python3 -m venv --without-pip venv
site=$(echo venv/lib/python*/site-packages)
ln -sf $site/demo/$file $file
by_pip() { python3 -m pip --python venv/bin/python --disable-pip-version-check -q "$@"; }
by_uv() { uv --offline -q pip "$@" --python venv/bin/python; }
for installer in by_pip by_uv; do
    [ $installer = by_pip ] && yes=(-y) || yes=()
    while read -r folder requirement gpus; do
        $installer install --no-index --find-links $folder "$requirement"
        if [ "$gpus" = none ]; then
            prints "pip install 'Demo[all]==1.0', or in place of all your GPU's: sm80, sm90, gfx90a" ./app
        else
            finds_with "$gpus"
            passes $site
        fi
        $installer uninstall "${yes[@]}" $(find $site -name '*.dist-info' -printf '%f\n' | cut -d- -f1)
        is_empty find $site -mindepth 1
    done << 'END_OF_CASES'
required demo 80|90
optional demo[sm90] 90
optional demo[all] 80|90
optional demo none
END_OF_CASES
done

# The command that the loader and `verify` give puts right a companion of another build with the same version.
fatbundle split $wheel --for sm_80 --for sm_90 -o older > /dev/null
by_pip install --no-index --find-links required demo
by_pip install --force-reinstall older/demo_device_sm90-*
remedy='install --force-reinstall --no-deps demo==1.0 demo-device-sm90==1.0'
status 0 ./app
equal "$(tr -d "'" <<< "${said-}" | sed -n 's/.*another build.*; pip //p')" "$remedy"
finds companion-mismatch $site
says 'pip install --force-reinstall --no-deps'
by_pip $remedy --no-index --find-links required
finds_with '80|90'

# The guide's way to uninstall.
by_pip uninstall -y demo $(by_pip list --format=freeze -v | grep -i '^demo.device.' | cut -d= -f1)
is_empty find $site -mindepth 1

mkdir joined
for folder in required optional; do
    fatbundle repair $folder/$wheel --from $folder -o joined/$wheel > /dev/null
    equal "$(unzip -Z1 joined/$wheel | sort)" "$(unzip -Z1 $wheel | sort)"
    equal "$(unzip -p joined/$wheel '*/METADATA')" "$(unzip -p $wheel '*/METADATA')"
    equal "$(digests joined/$wheel)" "$(digests $wheel)"
    passes joined/$wheel
done
rm required/demo_device_sm90-*
status 2 fatbundle repair required/$wheel --from required -o never.whl
says "lacks demo_device_sm90-1.0-$tag.whl"

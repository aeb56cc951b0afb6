# Installing from a path, from git with Cargo or pip, and from the packaged crates each gives a working program.
. "$TESTS/common/main_job.sh"
mkdir source
(cd $T/.. && git ls-files -co --exclude-standard | tar -cT -) | tar -xC source
git -C source init -q
git -C source add -A
git -C source -c user.name=test -c user.email=test@example.org commit -qm copy
export CARGO_TARGET_DIR=$CACHE/install
cargo install -q --debug --locked --path source --root by-path
does_the_main_job by-path/bin/fatbundle
cargo install -q --debug --locked --git file://$PWD/source --root by-git fatbundle
does_the_main_job by-git/bin/fatbundle
python3 -m venv by-pip
MATURIN_PEP517_ARGS='--profile dev' by-pip/bin/pip install -q --no-cache-dir git+file://$PWD/source
does_the_main_job by-pip/bin/fatbundle

rm -rf $CARGO_TARGET_DIR/package
(cd source && cargo package -q --workspace --no-verify)
for crate in $CARGO_TARGET_DIR/package/fatbundle*.crate; do
    tar -xf $crate
done
rm -rf source
patches=$(for name in format unbundler bundler; do
    echo "--config=patch.crates-io.fatbundle-$name.path='$(echo $PWD/fatbundle-$name-*)'"
done)
cargo install -q --debug $patches --path fatbundle-[0-9]* --root by-package
does_the_main_job by-package/bin/fatbundle
ls fatbundle-[0-9]*/cmake/Fatbundle.cmake fatbundle-{format,unbundler,bundler}-*/LICENSE-MIT

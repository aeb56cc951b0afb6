# In a new virtual environment, the wheel's `fatbundle` checks and thins a shipped wheel. The same program runs in a
# root folder that has only glibc 2.17, and the archive has it with man pages and completions.
. $TESTS/common/release.sh
. $TESTS/common/main_job.sh
(cd $RELEASE && sha256sum --quiet -c SHA256SUMS)
equal "$(wc -l < $RELEASE/SHA256SUMS)" 4
python3 -m venv venv
venv/bin/pip install -q --no-index --find-links $RELEASE fatbundle
PATH=$PWD/venv/bin:$PATH
equal "$(command -v fatbundle)" $PWD/venv/bin/fatbundle
shipped=$(echo $TOOLCHAINS/corpus/curand/*.whl)
status 0 fatbundle verify --runs-on sm_80,sm_90 $shipped
status 0 fatbundle thin $shipped --for sm_90 -o thin.whl
smaller thin.whl $shipped
unzip -tq thin.whl
status 0 fatbundle verify --runs-on sm_90 thin.whl
status 1 fatbundle verify --runs-on sm_80 thin.whl

cp -a $TOOLCHAINS/glibc-2.17/x86_64-conda-linux-gnu/sysroot old
mkdir old/tmp
pip install -q --no-index --no-deps --find-links $RELEASE --platform manylinux2014_x86_64 --target old/opt fatbundle
cp libscale.a old
prints "glibc 2.17" chroot old /usr/bin/getconf GNU_LIBC_VERSION
does_the_main_job chroot old /opt/bin/fatbundle

mkdir prefix
tar -xf $RELEASE/*-linux.tar.gz -C prefix --strip-components=1
cmp prefix/bin/fatbundle venv/bin/fatbundle
status 0 readelf -ld prefix/bin/fatbundle
never_says NEEDED
never_says INTERP
grep -q '^.TH fatbundle-kernels 1' prefix/share/man/man1/fatbundle-kernels.1
prints fatbundle bash -c '. prefix/share/bash-completion/completions/fatbundle && complete -p fatbundle'
ls prefix/share/{zsh/site-functions/_fatbundle,fish/*/fatbundle.fish,doc/fatbundle/LICENSE-MIT}

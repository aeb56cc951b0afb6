# The manual's recipes for make, Meson and Cargo build running programs.
scale
rm libscale.a
cp $SRC/{scale,main}.cpp .
touch ./*.o
export LIBRARY_PATH=$DPCPP/lib LD_LIBRARY_PATH=$DPCPP/lib
blocks docs/build-systems.md make > Makefile
make
prints sum=14850 ./app

blocks docs/build-systems.md meson > meson.build
CXX=icpx meson setup build
meson test -C build
prints sum=14850 build/app

mkdir -p crate/src
cp scale.cpp crate
cd crate
printf '[package]\nname = "app"\nedition = "2024"\n' > Cargo.toml
blocks docs/build-systems.md rust > build.rs
cat > src/main.rs << 'END'
unsafe extern "C" { safe fn _Z9scale_sumii(n: i32, k: i32) -> i32; }
fn main() { println!("sum={}", _Z9scale_sumii(100, 3)); }
END
cargo build -q --target-dir target
prints sum=14850 target/debug/app

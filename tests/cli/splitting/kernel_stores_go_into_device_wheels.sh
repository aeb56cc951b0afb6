# Each file of a store goes to the wheel of its GPUs, unless two groups load it. `verify` reads the wheels as one, and
# names one that is missing. `repair` puts the files back.
library=tree/demo/lib/rocblas/library
mkdir -p $library tree/demo/cubins
fatbundle extract $T/hip/libkernels.so -o hip > /dev/null
fatbundle extract $T/cuda/plain.fatbin -o cuda > /dev/null
for gpu in gfx90a gfx1100; do
    cp hip/*$gpu*kernel_a*.hsaco $library/Kernels_$gpu.hsaco
    echo "$gpu" > $library/TensileLibrary_$gpu.dat
done
chmod +x $library/Kernels_gfx90a.hsaco
echo all > $library/TensileManifest.txt
for gpu in sm_80 sm_90; do cp cuda/*$gpu*.cubin tree/demo/cubins/scale_$gpu.cubin; done
echo 'const char sign[] = "ROCBLAS_TENSILE_LIBPATH";' | gcc -x c -shared -fPIC - -o tree/demo/lib/librocblas.so
tag=py3-none-linux_x86_64
wheel=demo-1.0-$tag.whl
make_wheel tree $wheel

files_of() { fatbundle verify --json "$1" | json '.files[].path' | sed -n 's/.*!demo\///p' | sort; }
names_of() { files_of "$1" | xargs -n1 basename | xargs; }
status 0 fatbundle split $wheel --for gfx90a --for h100 -o dist
never_says 'stay in the host'
equal "$(names_of dist/demo_device_gfx90a-*)" 'Kernels_gfx90a.hsaco TensileLibrary_gfx90a.dat'
equal "$(names_of dist/demo_device_sm90-*)" scale_sm_90.cubin
equal "$(names_of dist/demo_device_other-*)" 'scale_sm_80.cubin Kernels_gfx1100.hsaco TensileLibrary_gfx1100.dat'
equal "$(names_of dist/$wheel)" 'librocblas.so TensileManifest.txt'
for path in dist dist/$wheel; do
    passes $path --runs-on gfx90a,gfx1100,a100,h100
    finds gpu-unsupported $path --runs-on t4
    finds store-incomplete $path --runs-on gfx942
done
passes dist/*.whl --runs-on gfx90a,h100
finds gpu-unsupported dist/demo_device_sm90-* --runs-on gfx90a
status 2 fatbundle split dist/$wheel --for gfx90a -o never
says 'written by `split`'

mkdir joined
fatbundle repair dist/$wheel --from dist -o joined > /dev/null
equal "$(files_of joined/$wheel)" "$(files_of $wheel)"
equal "$(digests joined/$wheel)" "$(digests $wheel)"
passes joined --runs-on gfx90a,gfx1100,a100,h100

fatbundle repair dist/$wheel --from dist -o new > /dev/null
cmp new/$wheel joined/$wheel
status 2 fatbundle repair dist/$wheel --from dist --exclude '*.cubin' -o never
says 'does not apply'

# A device wheel that has lost a file since would give a wheel without it.
fatbundle thin dist --for gfx90a,h100,gfx1100 -o thinned > /dev/null 2>&1
status 2 fatbundle repair thinned/$wheel --from thinned -o never
says 'not those that were taken out' demo_device_other
absent never

rm dist/demo_device_sm90-*
status 1 fatbundle repair dist/$wheel -o unjoined
says companion-missing
finds companion-missing dist
says 'pip install' demo-device-sm90==1.0
fatbundle split $wheel --for gfx90a --for h100 --optional -o dist > /dev/null
rm dist/demo_device_sm90-*
passes dist --runs-on gfx90a
says 'note[companion-missing]'
finds companion-missing dist --runs-on h100

status 0 fatbundle split $wheel --for sm_80 --for sm_86 -o shared
says 'scale_sm_80.cubin: ' 'several groups'
passes shared --runs-on sm_80,sm_86,sm_90

# A file that moves keeps its mode, on the way there and back.
executables() {
    python3 -c 'import sys, zipfile
print(*[it.filename for it in zipfile.ZipFile(sys.argv[1]).infolist() if it.external_attr >> 16 & 0o111])' "$1"
}
equal "$(executables dist/demo_device_gfx90a-*)" ${library#tree/}/Kernels_gfx90a.hsaco
fatbundle repair shared/$wheel --from shared -o joined.whl
equal "$(executables joined.whl | xargs -n1 | sort)" "$(executables $wheel | xargs -n1 | sort)"

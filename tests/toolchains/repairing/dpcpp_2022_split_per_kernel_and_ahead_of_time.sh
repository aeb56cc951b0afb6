# Every route of repair works with DPC++ 2022 on code compiled ahead of time, an image for each kernel.
use_2022
# This compiler's own link gets specialization constants wrong ahead of time.
FLAGS="-fsycl-device-code-split=per_kernel -fsycl-targets=spir64_x86_64 -DWITHOUT_CONSTANT"
features $FLAGS
. "$TESTS/common/every_route.sh"

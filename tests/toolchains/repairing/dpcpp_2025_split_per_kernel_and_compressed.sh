# Every route of repair works with DPC++ 2025 on compressed images, one for each kernel.
use_2025
FLAGS="-fsycl-device-code-split=per_kernel --offload-compress"
features $FLAGS
. "$TESTS/common/every_route.sh"

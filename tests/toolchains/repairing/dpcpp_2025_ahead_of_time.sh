# Every route of repair works with DPC++ 2025 on code compiled ahead of time.
use_2025
FLAGS="-fsycl-targets=spir64_x86_64"
features $FLAGS
. "$TESTS/common/every_route.sh"

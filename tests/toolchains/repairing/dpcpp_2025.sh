# Every route of repair gives a running program with DPC++ 2025.
use_2025
FLAGS=""
features $FLAGS
. "$TESTS/common/every_route.sh"

# Every route of repair gives a running program with DPC++ 2022.
use_2022
FLAGS=""
features $FLAGS
. "$TESTS/common/every_route.sh"

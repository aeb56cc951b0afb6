# With DPC++ 2022 and each linker, `verify` passes exactly the programs that run.
use_2022
. "$TESTS/common/linkers_and_losses.sh"

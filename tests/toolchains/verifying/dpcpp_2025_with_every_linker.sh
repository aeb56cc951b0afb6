# With DPC++ 2025 and each linker, `verify` passes exactly the programs that run.
. "$TESTS/common/linkers_and_losses.sh"

# Runs the test script $1 in a strict shell that has the assertions. tests/scripts/main.rs sets the variables.
set -Eeuo pipefail
trap 'echo "FAILED at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR
# shellcheck source=testdata/env.sh
. "$T/env.sh"
. "$TESTS/common/assertions.sh"
if [ "$TIER" = toolchains ]; then
    . "$TESTS/common/toolchain_fixtures.sh"
fi
# shellcheck source=/dev/null
. "$1"

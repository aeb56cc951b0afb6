# Splits the files of linked_files.sh, and looks at what they find in their memory.
. "$TESTS/common/linked_files.sh"
layout 'module first, 300000, 20000' 'module second, 200000, 9000' 'module third, 100, 100'

# finds_with GPUS: ./app gets the images that it had for these GPUs, such as `80|90`, and no others. The entries for
# sm_999 only fill pages.
finds_with() {
    $RUN ./app > after
    equal "$(grep -v sm_999 after)" "$(grep -E "sm_($1) " before)"
}

# splits: splits $file in place, for sm_80 and for sm_90.
splits() {
    rm -f ./*.companion
    status 0 fatbundle split $file --for sm_80 --for sm_90 -o .
    never_says warning
}

# takes_any_set: $file works with both companions and with each alone, and says so in one line when it has none.
takes_any_set() {
    finds_with '80|90'
    mkdir -p away
    mv sm80-*.companion away
    finds_with 90
    mv sm90-*.companion away
    status 0 $RUN ./app
    says 'no GPU code is installed' sm90-
    equal "$(wc -l <<< "${said-}")" 1
    mv away/sm80-*.companion .
    finds_with 80
    mv away/sm90-*.companion .
}

# joins: `repair` makes $file whole again, so that it needs no companion.
joins() {
    prints repaired fatbundle repair $file --from . -o $file
    rm ./*.companion
    status 0 $RUN ./app
    equal "${said-}" "$(cat before)"
}

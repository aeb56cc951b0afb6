//! Help, completions, the terminal, and the manual.

use crate::common::{run, script_of_document};

#[test]
fn every_command_has_an_example_a_man_page_and_completions() {
    run(r#"
        fatbundle man pages; fatbundle completions bash > completions; bash -n completions
        for command in list extract pack ar lib verify wrap repair size diff thin replace links completions man; do
            prints Example fatbundle $command --help; says "fatbundle $command"
            prints "fatbundle $command" cat pages/fatbundle-$command.1
            prints $command cat completions
        done
        fatbundle links tools; fatbundle links tools
        for tool in tools/*; do prints Example $tool --help; prints fatbundle $tool --version; done
        mkdir taken; touch taken/ranlib; status 2 fatbundle links taken; absent taken/xiar
        status 2 fatbundle; status 2 fatbundle pack -o out
    "#);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    run(r#"
        for n in $(seq 2000); do echo $T/hip/libkernels.so; done > files
        fatbundle list --kernels $(cat files) 2> errors | head -n 1; equal "$(cat errors)" ""
        actual=0; fatbundle verify $T/sycl/lost $(cat files) $(cat files) 2> errors | head -n 1 || actual=$?
        equal "$actual $(cat errors)" "1 "
        status 2 sh -c "fatbundle list $T/sycl/good > /dev/full"
    "#);
}

#[test]
fn colour_and_progress_appear_only_on_a_terminal() {
    run(r#"
        export TERM=xterm; unset NO_COLOR CI
        on_terminal() { script -qec "stty cols 80; $1" /dev/null; }
        status 0 fatbundle list $T/sycl/good; never_says $'\e'
        prints $'\e[1m' on_terminal "fatbundle list $T/sycl/good"
        status 0 on_terminal "NO_COLOR=1 fatbundle list $T/sycl/good"; never_says $'\e'
        truncate -s 8M big; mkfifo slow
        { exec 3< slow; sleep 2; cat <&3 > /dev/null; } &
        prints "of 8.00 MiB" on_terminal "fatbundle pack --image spir64=big -o slow"
    "#);
}

#[test]
fn the_commands_in_the_manual_work() {
    for document in ["README.md", "docs/extracting.md", "docs/packaging.md", "docs/repairing.md"] {
        run(&script_of_document(document, ""));
    }
}

#[test]
fn every_finding_is_documented() {
    run(r#"
        cd $T/..
        codes=$(cat $(find unbundler/src/verify -name '*.rs') | tr -d ' \n' | grep -oE '(error\(|Severity::[A-Za-z]+,|severity,|code:)"[a-z-]+"' | cut -d'"' -f2 | sort -u)
        [ "$(echo "$codes" | wc -l)" -gt 30 ] || fail "the codes were not found"
        for code in $codes; do grep -q "^| \`$code\`" docs/findings.md || fail "$code is not in docs/findings.md"; done
    "#);
}

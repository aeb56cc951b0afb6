//! The JSON of `verify`.

use crate::scratch::{Scratch, items};

#[test]
fn a_lost_kernel_is_one_finding_with_its_place_and_cure() {
    let scratch = Scratch::default();
    scratch.copy("sycl/lost", "lost");
    scratch.copy("sycl/libscale.a", "libscale.a");

    let report = scratch.json(1, "fatbundle verify --json lost --against libscale.a");
    assert_eq!(report["schema"], 1);
    let [finding] = items(&report["files"][0]["findings"]) else {
        panic!("there is not exactly one finding: {report}");
    };
    assert_eq!(finding["code"], "kernel-missing");
    assert_eq!(finding["severity"], "error");
    assert_eq!(finding["input"], "libscale.a");
    assert_eq!(finding["member"], "scale.o");
    assert_eq!(finding["symbols"][0], "_ZTS11ScaleKernel");
    assert_eq!(
        finding["fix"],
        "fatbundle repair lost --from libscale.a -o lost"
    );
}

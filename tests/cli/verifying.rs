//! The JSON of `verify`.

use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn a_lost_kernel_is_one_finding_with_its_place_and_cure() {
    let scratch = Scratch::default();
    scratch.copy("sycl/lost", "lost");
    scratch.copy("sycl/libscale.a", "libscale.a");
    let report = scratch.json(1, "fatbundle verify --json lost --against libscale.a");
    let finding = &report["files"][0]["findings"][0];
    assert_eq!(report["files"][0]["findings"].as_array().unwrap().len(), 1);
    assert_eq!(
        json!([
            report["schema"],
            finding["code"],
            finding["severity"],
            finding["input"],
            finding["member"],
            finding["symbols"][0]
        ]),
        json!([
            1,
            "kernel-missing",
            "error",
            "libscale.a",
            "scale.o",
            "_ZTS11ScaleKernel"
        ])
    );
    assert_eq!(
        finding["fix"],
        "fatbundle repair lost --from libscale.a -o lost"
    );
}

//! Every code, with its usual severity. A test holds `docs/findings.md` to this table.

use fatbundle_format::{Error, ErrorKind, Result};

use super::{Finding, Rule, Severity};

macro_rules! rules {
    ($($name:ident = $code:literal, $severity:ident;)*) => {
        $(
            #[doc = concat!("The rule `", $code, "`, which `docs/findings.md` explains.")]
            pub const $name: Rule = Rule { code: $code, severity: Severity::$severity };
        )*

        /// All rules.
        pub const ALL: &[Rule] = &[$($name),*];
    };
}

rules! {
    DAMAGED = "damaged", Error;
    IMAGE_TARGET_MISMATCH = "image-target-mismatch", Error;
    IMAGE_STRIPPED = "image-stripped", Error;
    KERNEL_NOT_IN_IMAGE = "kernel-not-in-image", Error;
    DEVICE_CODE_REMOVED = "device-code-removed", Error;
    TARGET_MISSING = "target-missing", Error;
    TARGET_INCOMPLETE = "target-incomplete", Error;
    MANIFEST_MISMATCH = "manifest-mismatch", Error;
    MANIFEST_INCOMPLETE = "manifest-incomplete", Warning;
    UNDECODED = "undecoded", Undecided;
    UNREADABLE = "unreadable", Undecided;
    DEVICE_CODE_EXTERNAL = "device-code-external", Undecided;
    STORE_MISSING = "store-missing", Error;
    STORE_INCOMPLETE = "store-incomplete", Error;
    CHOSEN_BY_LIBRARY = "chosen-by-library", Note;
    HIP_BUNDLE_UNUSABLE = "hip-bundle-unusable", Error;
    HIP_RUNTIME_NEEDED = "hip-runtime-needed", Note;
    THINNED = "thinned", Note;
    HOLLOWED = "hollowed", Note;
    PROFILE_UNMATCHED = "profile-unmatched", Note;
    KERNEL_HOLLOW = "kernel-hollow", Error;
    RECORD_MISMATCH = "record-mismatch", Error;
    RECORD_INCOMPLETE = "record-incomplete", Warning;
    BASELINE_UNUSED = "baseline-unused", Note;
    DEVICE_LINK_STALE = "device-link-stale", Error;

    GPU_UNSUPPORTED = "gpu-unsupported", Error;
    GPU_PARTIAL = "gpu-partial", Error;
    GPU_UNKNOWN = "gpu-unknown", Undecided;
    GPU_NEEDS_JIT = "gpu-needs-jit", Note;
    GPU_NOT_PROMISED = "gpu-not-promised", Undecided;
    GPU_THINNED_AWAY = "gpu-thinned-away", Error;
    PTX_MISSING = "ptx-missing", Error;
    CUDA_DRIVER_TOO_OLD = "cuda-driver-too-old", Error;

    KERNEL_MISSING = "kernel-missing", Error;
    ENTRY_MISSING = "entry-missing", Error;
    KERNEL_LIBRARY_MISSING = "kernel-library-missing", Error;
    COMPANION_MISSING = "companion-missing", Error;
    COMPANION_MISMATCH = "companion-mismatch", Error;
    COMPANION = "companion", Note;
    KERNEL_UNDECIDED = "kernel-undecided", Undecided;
    DEVICE_LINK_MISSING = "device-link-missing", Error;
    GCC_OFFLOAD_MISSING = "gcc-offload-missing", Error;
    GCC_TABLES_DIFFER = "gcc-tables-differ", Error;
    GFX_MISSING = "gfx-missing", Error;
    MIC_IMAGE_MISSING = "mic-image-missing", Error;
    MIC_ENTRY_MISSING = "mic-entry-missing", Error;
    MIC_BUILD_MISMATCH = "mic-build-mismatch", Error;
    MIC_IMAGE = "mic-image", Note;

    NEEDS_DEVICE_LINK = "needs-device-link", Note;
    READY = "ready", Note;
    OBJECTS_MERGED = "objects-merged", Error;
    LTO_HIDES_CODE = "lto-hides-code", Error;
    TGTSYM_MISSING = "tgtsym-missing", Error;
    REGISTRATION_UNREACHABLE = "registration-unreachable", Error;
    REGISTRATION_STALE = "registration-stale", Error;
    MIC_COMPANION_MISSING = "mic-companion-missing", Error;
    MIC_COMPANION_EMPTY = "mic-companion-empty", Error;
    MIC_COMPANION_STALE = "mic-companion-stale", Error;
    MIC_UPDATE_INTERRUPTED = "mic-update-interrupted", Error;
    MIC_SYMBOL_HOST_ONLY = "mic-symbol-host-only", Error;
    MIC_SYMBOL_UNDEFINED = "mic-symbol-undefined", Warning;
    MIC_HALF_UNKNOWN = "mic-half-unknown", Undecided;

    LINK_PLAIN_LINKER = "link-plain-linker", Error;
    LINK_MISSING_FLAG = "link-missing-flag", Error;
    LINK_AFTER_LINK = "link-after-link", Error;
    LINK_WRONG_DRIVER = "link-wrong-driver", Error;
    LINK_ARCHIVE_SKIPPED = "link-archive-skipped", Error;
    LINK_MISSING_RUNTIME = "link-missing-runtime", Error;
    LINK_TARGET_MISMATCH = "link-target-mismatch", Error;
    LINK_VARIABLE_TWICE = "link-variable-twice", Error;
    LINK_CALLS_FINISHED_CODE = "link-calls-finished-code", Error;
    LINK_TOO_LARGE = "link-too-large", Error;
    LINK_DRIVER_UNKNOWN = "link-driver-unknown", Undecided;
    LINK_LIBRARY_NOT_FOUND = "link-library-not-found", Undecided;

    LEFT_AS_IT_IS = "left-as-it-is", Warning;
    GROWN = "grown", Warning;
    FORCED = "forced", Warning;
    ARCHIVE_CHANGED = "archive-changed", Warning;
    MIC_HALVES = "mic-halves", Warning;
    CHECK_THE_INPUT = "check-the-input", Warning;
}

/// The faults that a new MIC companion mends.
pub const MIC_COMPANION_FAULTS: &[Rule] = &[
    MIC_COMPANION_MISSING,
    MIC_COMPANION_EMPTY,
    MIC_COMPANION_STALE,
];

/// Returns the finding for damage, or for a form that cannot be read.
///
/// A failure to read is no finding, and stays an error.
pub fn of_fault(fault: &Error) -> Result<Finding> {
    let finding = match fault.kind() {
        ErrorKind::Damaged => DAMAGED
            .says(fault.description())
            .fix("rebuild the file or get an intact copy"),
        ErrorKind::Unsupported => UNREADABLE.says(fault.description()),
        _ => return Err(fault.clone()),
    };
    Ok(finding.at(fault.location()))
}

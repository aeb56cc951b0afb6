//! What NVIDIA's driver does with a module, by the CUDA programming guide.

use proptest::prelude::*;
use proptest::sample::subsequence;

use crate::fatbin::{Code, Module};

/// The compute capabilities of the GPUs that the tests ask about, times ten.
pub const GPUS: [u32; 8] = [75, 80, 86, 89, 90, 100, 103, 120];

pub fn some_gpus() -> impl Strategy<Value = Vec<u32>> {
    subsequence(&GPUS[..], 1..3)
}

/// Returns the GPUs as the command line takes them.
pub fn list(gpus: &[u32]) -> String {
    let names: Vec<String> = gpus.iter().map(|gpu| format!("sm_{gpu}")).collect();
    names.join(",")
}

pub fn runs_natively(code: Code, gpu: u32) -> bool {
    match code {
        Code::Cubin(version) => version / 10 == gpu / 10 && version <= gpu,
        Code::Specific(version) => version == gpu,
        Code::Ptx(_) => false,
    }
}

/// Returns the newest PTX that the driver can compile for `gpu`.
pub fn best_ptx(module: &Module, gpu: u32) -> Option<Code> {
    let all = module.iter().copied();
    all.filter(|code| matches!(*code, Code::Ptx(version) if version <= gpu))
        .max()
}

/// Returns the code that `gpu` gets.
pub fn load(module: &Module, gpu: u32) -> Option<Code> {
    let cubins = module
        .iter()
        .copied()
        .filter(|&code| runs_natively(code, gpu));
    cubins.max().or_else(|| best_ptx(module, gpu))
}

/// Returns whether something runs on `gpu`, and each module does that is not meant for others.
pub fn is_whole_on(modules: &[Module], gpu: u32) -> bool {
    let is_for_others = |module: &Module| module.iter().all(|it| matches!(it, Code::Specific(_)));
    modules.iter().any(|module| load(module, gpu).is_some())
        && modules
            .iter()
            .all(|it| load(it, gpu).is_some() || is_for_others(it))
}

//! The files that `--from` names, and whether they were built from the same source.

mod catalog;
pub(super) mod evidence;
pub(super) mod findings;
mod host_code;
mod modules;
mod registered;

pub(super) use self::catalog::Donors;
pub(super) use self::host_code::{has_same_host_code, other_functions};
pub(super) use self::modules::{DonorModule, ModuleKey};
pub(super) use self::registered::{DonorImage, image_scope_variables, needs_of, supplies_of};

//! Device code that belongs to a file but lies beside it: MIC halves, and the libraries that `repair` writes.

use std::path::{Path, PathBuf};

use fatbundle_format::container::{Container, Format, mic};
use fatbundle_format::{Image, Name, archive};

use crate::{Inventory, input, system};

/// The endings of the libraries that `repair` writes beside a linked file.
pub const SIDECAR_ENDINGS: [&str; 2] = [".kernels.so", ".kernels.dll"];

/// Those of a linked file's `libraries` that `repair` wrote.
pub(crate) fn sidecar_paths(file: &Path, libraries: &[Name]) -> Vec<PathBuf> {
    let names = libraries.iter().filter(|name| SIDECAR_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes())));
    let names = names
        .map(|name| name.strip_prefix(b"$ORIGIN/").unwrap_or(name))
        .filter(|name| archive::base_name(name) == *name);
    names.map(|name| input::real_folder_of(file).join(system::path_from_bytes(name))).collect()
}

#[doc(hidden)]
impl Inventory {
    /// Adds the device code that lies beside the file, as containers without a section.
    pub fn with_side_files(mut self) -> Self {
        let Some(unit) = self.units.first_mut().filter(|unit| unit.is_linked && self.archive.is_none()) else {
            return self.with_mic_companion();
        };
        let libraries = unit.object().ok().flatten().and_then(|object| object.libraries().ok()).unwrap_or_default();
        for path in sidecar_paths(&self.path, &libraries).iter().filter(|path| path.is_file()) {
            match Self::open_whole(path) {
                Ok(sidecar) => {
                    let containers = sidecar.units.into_iter().flat_map(|unit| unit.containers);
                    unit.containers.extend(containers.map(|container| Container {
                        section: None,
                        origin: None,
                        ..container
                    }));
                }
                Err(problem) => unit.problems.push(problem),
            }
        }
        self
    }

    /// Adds the device halves of `xMIC.o` or `libxMIC.a` to the host objects that have none of their own.
    fn with_mic_companion(mut self) -> Self {
        let path = self.companion_path();
        if !path.is_file() || self.units.iter().any(|unit| unit.is_linked) {
            return self;
        }
        let Ok(companion) = Self::open(&path) else { return self };
        let mut halves: std::collections::HashMap<Vec<u8>, Vec<&Image>> = Default::default();
        for entry in companion
            .entries()
            .filter(|entry| entry.container.format == Format::Bare && entry.image.target == mic::TARGET)
        {
            halves.entry(entry.member().map_or(Vec::new(), |name| name.to_vec())).or_default().insert(0, entry.image);
        }
        for unit in self.units.iter_mut().filter(|unit| unit.is_object) {
            let names = unit
                .name()
                .map_or(vec![Vec::new()], |name| vec![mic::companion_name(archive::base_name(name)), name.to_vec()]);
            let half = names.iter().find_map(|name| halves.get_mut(name)?.pop());
            if let Some(half) = half.filter(|_| unit.images().all(|image| image.target != mic::TARGET)) {
                unit.containers.push(Container::new(Format::MicCompanion, vec![half.clone()]));
            }
        }
        self
    }
}

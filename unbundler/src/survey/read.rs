//! Makes a survey.

use std::path::Path;
use std::sync::Arc;

use fatbundle_format::container::bundle_sections;
use fatbundle_format::container::cuda::EntryHeader;
use fatbundle_format::host::Object;
use fatbundle_format::image::Details;
use fatbundle_format::{Kind, Name, Result, requests};

use super::{Code, Host, Part, Survey};
use crate::io::input;
use crate::runtime::{self, RUNTIMES, mic, sycl};
use crate::tree::{Module, Node, examine};
use crate::{Context, Entry, Inventory};

impl Survey {
    /// With the files beside it that belong to it.
    pub fn open(context: &Context, path: &Path) -> Result<Self> {
        Self::with_side_files(Inventory::open_in(context, path)?)
    }

    pub fn with_side_files(inventory: Inventory) -> Result<Self> {
        let (context, path) = (&inventory.context.clone(), &inventory.path().to_owned());
        let open = |path: &Path| Inventory::open_in(context, path).map(Self::of);
        let mut survey = Self::of(inventory);
        let side_libraries = survey.linked().map_or(Vec::new(), |part| {
            sycl::side_libraries_in(context, path, &part.host.libraries)
        });
        survey.side_libraries = side_libraries
            .iter()
            .filter(|path| input::is_file(context, path))
            .map(|path| open(path))
            .collect::<Result<_>>()?;
        let companion = Some(mic::companion_of(path))
            .filter(|path| survey.linked().is_none() && input::is_file(context, path));
        survey.companion = companion.map(|path| open(&path).map(Box::new));
        Ok(survey)
    }

    pub fn of(inventory: Inventory) -> Self {
        let mut parts = inventory.context.map(&inventory.units(), |node| part(node));
        let entries: Vec<Entry> = inventory.entries().collect();
        let details = examine::each(&inventory.context, &entries, |entry| {
            // What an entry of an unknown kind looks like does not say what the driver makes of it.
            let is_unknown =
                EntryHeader::of(entry.image).is_some_and(|header| header.kind() == Kind::Opaque);
            entry.image.inspect().map(|details| {
                if is_unknown {
                    Details::default()
                } else {
                    details
                }
            })
        });
        for (entry, details) in entries.iter().zip(details) {
            let (part, image) = (&mut parts[entry.place.0], entry.image);
            part.code.push(Code {
                image: image.clone(),
                format: entry.container.format,
                module: Module::position_of(&part.modules, entry.place.1),
                ready: runtime::of(image.target.model).is_ready(entry.container),
                details: details.map_err(|fault| part.faults.push(fault)).ok(),
            });
        }
        parts
            .iter_mut()
            .for_each(|part| part.faults.dedup_by_key(|fault| fault.to_string()));
        Self {
            inventory,
            parts,
            companion: None,
            side_libraries: Vec::new(),
        }
    }
}

fn part(node: &Arc<Node>) -> Part {
    let mut faults: Vec<_> = node
        .unread
        .iter()
        .map(|unread| unread.reason.clone())
        .collect();
    let host = host(node)
        .map_err(|fault| faults.push(fault.within(&node.location)))
        .unwrap_or_default();
    Part {
        node: node.clone(),
        modules: Module::all(&node.containers, &host.wrappers),
        host,
        code: Vec::new(),
        faults,
    }
}

/// It keeps the tables of a linked file, and none of the code that would ask for anything.
fn is_debug_file(object: &Object) -> bool {
    let mut code = object
        .sections
        .iter()
        .filter(|section| section.executable)
        .peekable();
    object.is_linked() && code.peek().is_some() && code.all(|section| section.size == 0)
}

fn host(node: &Node) -> Result<Host> {
    let Some(object) = node.object()?.filter(|object| !is_debug_file(object)) else {
        return Ok(Host::default());
    };
    let is_intermediate = |name: &Name| name.contains("_ILDATA") || name.starts_with(b".il_");
    let mut host = Host {
        symbol_rows: bundle_sections::device_symbols(&object)?,
        entries: requests::entries(&object)?.into_iter().collect(),
        wrappers: requests::wrappers(&object)?,
        has_intermediate_code: object.sections_where(is_intermediate).next().is_some(),
        ..Host::default()
    };
    if object.is_linked() {
        let imports = object.imports()?;
        (host.imports, host.libraries) = (imports.symbols, imports.libraries);
    } else {
        // In COFF, inline functions are ordinary definitions in sections that the linker may discard.
        for symbol in object.symbols()?.into_iter().filter(|symbol| symbol.global) {
            let is_shared = symbol.weak
                || symbol
                    .section
                    .is_none_or(|section| object.is_in_group(section));
            host.strong_exports
                .extend((symbol.defined && !is_shared).then(|| symbol.name.clone()));
            if symbol.defined {
                &mut host.exports
            } else {
                &mut host.imports
            }
            .push(symbol.name);
        }
    }
    for runtime in RUNTIMES {
        let launches = runtime.launches(&object, node, &host)?;
        host.launches
            .extend((!launches.is_empty()).then(|| (runtime.model(), launches)));
    }
    Ok(host)
}

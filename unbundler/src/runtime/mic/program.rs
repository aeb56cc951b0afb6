//! A linked file that offloads: does its MIC image have what the host calls?

use std::collections::HashSet;

use fatbundle_format::container::Format;
use fatbundle_format::{Name, Result};

use super::entries::{self, halves};
use super::supplied::is_runtime_library;
use super::symbols;
use crate::Finding;
use crate::finding::codes;
use crate::model::{Entry, Unit};
use crate::runtime::Scope;
use crate::wording::count;

pub(super) fn check(scope: &Scope, linked: &Unit) -> Result<Vec<Finding>> {
    let images: Vec<Entry> = linked.entries_in(Format::MIC_IMAGE).collect();
    let mut present: HashSet<&Name> = images.iter().flat_map(|it| it.kernels()).collect();
    for supplier in scope.with {
        present.extend(supplier.own_entries().into_iter().flat_map(Entry::kernels));
    }
    let mut lacking = entries::lacking(linked, &present);
    if !lacking.is_empty() && linked.has_faults() {
        lacking.clear();
    }
    if images.is_empty() {
        return Ok(Vec::from_iter(no_image(linked, lacking)));
    }

    let details = images.iter().filter_map(|image| image.details());
    let libraries: Vec<&Name> = details.flat_map(|details| &details.libraries).collect();
    let mut findings = vec![codes::MIC_IMAGE.says(format!(
        "a MIC image with {} is embedded; the device libraries that it needs: {}",
        count(present.len(), "entry point"),
        Name::list(&libraries)
    ))];
    if !lacking.is_empty() {
        findings.push(entries::mismatch(&lacking, &present));
    }

    // Any other device library could be what defines a symbol.
    if libraries.iter().all(|library| is_runtime_library(library))
        && let Some(object) = linked.object()?
    {
        let host_symbols = object.symbols()?;
        let exported = host_symbols.iter().filter(|symbol| symbol.is_exported());
        let on_host = exported.map(|symbol| &symbol.name).collect();
        findings.extend(symbols::check(scope, &images, &on_host)?);
    }
    Ok(findings)
}

fn no_image(linked: &Unit, lacking: Vec<&Name>) -> Option<Finding> {
    lacking.first()?;
    let leftover = match halves(linked).next() {
        Some(_) => " (its .micobj is a leftover, which does not run)",
        None => "",
    };
    let message = format!(
        "it offloads, but holds no MIC image{leftover}: it was linked without Intel's driver, \
         which adds the image, ofldbegin, ofldend and liboffload"
    );
    let finding = codes::MIC_IMAGE_MISSING.says(message).symbols(lacking);
    Some(finding.fix("link with icc, icl or ifort"))
}

/// Checks a linked file against a member that is known to have gone into it.
pub(super) fn arrival(linked: &Unit, member: &Unit) -> Option<Finding> {
    let images = linked.entries_in(Format::MIC_IMAGE);
    let arrived: HashSet<&Name> = images.flat_map(Entry::kernels).collect();
    let lost = entries::lacking(member, &arrived);
    lost.first()?;
    Some(entries::mismatch(&lost, &arrived))
}

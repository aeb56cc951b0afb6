//! Writes the tables through which a program registers its images with the DPC++ runtime.

use super::attributes::{PropertySet, Record};
use super::sycl::layout::{
    COMPRESSED, DESCRIPTOR_VERSION, IMAGE_TABLE, KIND, REGISTER, UNREGISTER, UPSTREAM_KIND,
    WIDE_ENTRY_VERSION, WORD, has_manifest,
};
use super::{Container, Format, Image, bundle_sections, compressed};
use crate::fields::Put;
use crate::gpu::Model;
use crate::host::edit::START_CHECK_NEEDS;
use crate::host::startup::{Address, Payload, Platform, Startup, Table};
use crate::host::{Object, Symbol};
use crate::plan::Plan;
use crate::{Error, Name, Region, Result, limits};

/// Starts the names of all symbols that tie finished code to the members of its archive.
pub const TIE_PREFIX: &str = "__fatbundle_";
/// Starts the name of the one kind of tie that a linker defines by itself where no member does.
pub const WATCH_PREFIX: &str = "__start___fatbundle_watch_";
/// Starts the name of the mark that a member defines, and that its finished object needs.
pub const MARK_PREFIX: &str = "__fatbundle_repair_again_as_this_member_changed_";
/// Starts the name of the code that stops a program whose member has lost its mark.
pub const START_CHECK_PREFIX: &str = "__fatbundle_start_check_";
/// Starts the names of those by which a member pulls in a registration object.
pub const ANCHOR_PREFIX: &str = "__fatbundle_kernels_";
/// All that a registration object may need from elsewhere.
const NEEDED_SYMBOLS: [&str; 4] = [REGISTER, UNREGISTER, "atexit", "_GLOBAL_OFFSET_TABLE_"];

/// The position of the section with the records. `.tgtimg` follows it, and then the sections of the images.
const RECORDS_SECTION: usize = 0;
const FIRST_IMAGE_SECTION: usize = 2;
const IMAGE_ALIGNMENT: u64 = 16;

/// Returns the tables that register `images`, each of which must have its record.
///
/// All records are written in `version`, as the runtime steps through them by one size.
///
/// The images' sections have the names that Intel's tools look for, except `in_library`: a driver that searches a
/// library would take such a section for an input of its device link.
pub fn registration(images: &[Image], version: u16, in_library: bool) -> Result<Startup> {
    let Ok(count @ 1..) = u16::try_from(images.len()) else {
        let cause = format!(
            "one registration holds 1 to 65535 images, not {}",
            images.len()
        );
        return Err(Error::refused(cause));
    };

    let mut writer = RecordWriter {
        table: Table::new(".data.rel.ro"),
        version,
    };
    let mut image_table = Table::new(IMAGE_TABLE);
    let mut image_sections = ImageSections::default();
    let mut records = Vec::new();
    for image in images {
        let (record, target) = record_and_target(image)?;
        check_names(target, record)?;
        let section_name = if in_library {
            [b".sycl.", target].concat().into()
        } else {
            bundle_sections::section_name(&image.target.id)
        };

        let stored = stored_form(image)?;
        let ends = image_sections.add(section_name, &stored);
        image_table.pointer(ends.begin);
        image_table.bytes.u64(stored.len());
        records.push(writer.put_parts_of(record, target, ends));
    }
    let descriptor = writer.put_records(&records, count);

    Ok(Startup {
        record_room: None,
        tables: vec![writer.table, image_table],
        payloads: image_sections.finish(),
        argument: descriptor,
        on_load: REGISTER,
        on_unload: UNREGISTER,
    })
}

/// Returns an image's record, and its target id without the model.
fn record_and_target(image: &Image) -> Result<(&Record, &[u8])> {
    let id = &image.target.id;
    if image.target.model == Model::Sycl
        && let Some(record) = image.record()
        && let Some(dash) = memchr::memchr(b'-', id)
    {
        return Ok((record, &id[dash + 1..]));
    }
    let cause = format!(
        "the image for {} has no SYCL registration record",
        image.target
    );
    Err(Error::refused(cause))
}

/// Returns the bytes that the runtime is to find for an image, which are compressed if its record says so.
pub fn stored_form(image: &Image) -> Result<Region> {
    let is_compressed = image
        .record()
        .is_some_and(|record| record.format == COMPRESSED);
    if !is_compressed {
        return Ok(image.data.clone());
    }
    match &image.stored {
        Some(frame) => Ok(frame.clone()),
        None => compressed::zstd_frame(&image.data),
    }
}

/// Fails if one of the record's strings is too long to be read again.
fn check_names(target: &[u8], record: &Record) -> Result<()> {
    let mut names = vec![target, &record.compile_options, &record.link_options];
    names.extend(record.names().map(Name::as_bytes));
    for set in &record.property_sets {
        names.push(&set.name);
        names.extend(
            set.properties
                .iter()
                .map(|property| property.name.as_bytes()),
        );
    }
    for name in names {
        limits::check_name("a string of a SYCL record", name.len() as u64)?;
    }
    Ok(())
}

/// Both ends of an image or a table. An empty table has null pointers.
#[derive(Clone, Copy, Default)]
struct Ends {
    begin: Option<Address>,
    end: Option<Address>,
}

impl Ends {
    fn in_section(section: usize, begin: u64, end: u64) -> Self {
        Self {
            begin: Some(Address {
                section,
                offset: begin,
            }),
            end: Some(Address {
                section,
                offset: end,
            }),
        }
    }
}

/// The sections that hold the images, each with its name.
#[derive(Default)]
struct ImageSections(Vec<(Name, Plan)>);

impl ImageSections {
    fn add(&mut self, name: Name, stored: &Region) -> Ends {
        let position = match self.0.iter().position(|(found, _)| *found == name) {
            Some(position) => position,
            None => {
                self.0.push((name, Plan::default()));
                self.0.len() - 1
            }
        };
        let (_, plan) = &mut self.0[position];
        plan.align(IMAGE_ALIGNMENT);
        let begin = plan.offset();
        plan.copy(stored);
        Ends::in_section(FIRST_IMAGE_SECTION + position, begin, plan.offset())
    }

    fn finish(self) -> Vec<Payload> {
        let mut payloads = Vec::new();
        for (name, plan) in self.0 {
            let data = plan.finish();
            payloads.push(Payload { name, data });
        }
        payloads
    }
}

/// A record that is yet to be written, while all that it points at has been.
struct PendingRecord {
    format: u8,
    target: Address,
    compile_options: Address,
    link_options: Address,
    /// The manifest, if this version has one, the image, the entries and the property sets.
    ranges: Vec<Ends>,
}

/// Writes the section with the records. The rows of a table must lie together, so what they point at comes first.
struct RecordWriter {
    table: Table,
    version: u16,
}

impl RecordWriter {
    /// Aligns the end of the section, and returns it.
    fn aligned_end(&mut self) -> Address {
        Address {
            section: RECORDS_SECTION,
            offset: self.table.bytes.align(WORD as usize),
        }
    }

    fn put_string(&mut self, text: &[u8]) -> Address {
        Address {
            section: RECORDS_SECTION,
            offset: self.table.bytes.c_string(text),
        }
    }

    /// Returns the ends of the table that starts at `begin`, and whose last row was just written.
    fn ends_since(&self, begin: Address) -> Ends {
        Ends::in_section(RECORDS_SECTION, begin.offset, self.table.bytes.len() as u64)
    }

    fn put_ends(&mut self, ends: Ends) {
        self.table.pointer(ends.begin);
        self.table.pointer(ends.end);
    }

    fn put_parts_of(&mut self, record: &Record, target: &[u8], image: Ends) -> PendingRecord {
        let mut pending = PendingRecord {
            format: record.format,
            target: self.put_string(target),
            compile_options: self.put_string(&record.compile_options),
            link_options: self.put_string(&record.link_options),
            ranges: Vec::new(),
        };
        if has_manifest(self.version) {
            pending.ranges.push(self.put_manifest(&record.manifest));
        }
        pending.ranges.push(image);
        pending.ranges.push(self.put_entries(record));
        pending
            .ranges
            .push(self.put_property_sets(&record.property_sets));
        pending
    }

    fn put_manifest(&mut self, manifest: &[u8]) -> Ends {
        if manifest.is_empty() {
            return Ends::default();
        }
        let begin = self.aligned_end();
        self.table.bytes.raw(manifest);
        self.ends_since(begin)
    }

    fn put_entries(&mut self, record: &Record) -> Ends {
        if record.entries.is_empty() {
            return Ends::default();
        }
        let names: Vec<Address> = record.names().map(|name| self.put_string(name)).collect();

        let begin = self.aligned_end();
        let table = &mut self.table;
        for (entry, name) in record.entries.iter().zip(names) {
            if record.wide_entries {
                table.bytes.u64(0);
                table
                    .bytes
                    .u16(WIDE_ENTRY_VERSION)
                    .u16(UPSTREAM_KIND.into())
                    .u32(entry.flags);
            }
            // A kernel has no address on the host.
            table.pointer(None);
            table.pointer(Some(name));
            table.bytes.u64(entry.size);
            if record.wide_entries {
                table.bytes.u64(0).u64(0);
            } else {
                table.bytes.u32(entry.flags).u32(0);
            }
        }
        self.ends_since(begin)
    }

    fn put_property_sets(&mut self, sets: &[PropertySet]) -> Ends {
        if sets.is_empty() {
            return Ends::default();
        }
        let mut rows = Vec::new();
        for set in sets {
            let name = self.put_string(&set.name);
            let properties = self.put_properties(set);
            rows.push((name, properties));
        }

        let begin = self.aligned_end();
        for (name, properties) in rows {
            self.table.pointer(Some(name));
            self.put_ends(properties);
        }
        self.ends_since(begin)
    }

    fn put_properties(&mut self, set: &PropertySet) -> Ends {
        if set.properties.is_empty() {
            return Ends::default();
        }
        let mut rows = Vec::new();
        for property in &set.properties {
            let value = if property.bytes.is_empty() {
                None
            } else {
                Some(self.aligned_end())
            };
            // The runtime reads some values as C strings, although they are stored without an end.
            self.put_string(&property.bytes);
            let name = self.put_string(&property.name);
            rows.push((name, value));
        }

        let begin = self.aligned_end();
        for (property, (name, value)) in set.properties.iter().zip(rows) {
            let size = match value {
                Some(_) => property.bytes.len() as u64,
                None => property.integer,
            };
            self.table.pointer(Some(name));
            self.table.pointer(value);
            self.table.bytes.u64(property.kind.into()).u64(size);
        }
        self.ends_since(begin)
    }

    /// Writes the array of records and then the descriptor, whose address it returns.
    fn put_records(&mut self, records: &[PendingRecord], count: u16) -> Address {
        let first_record = self.aligned_end();
        for record in records {
            self.table
                .bytes
                .u16(self.version)
                .raw(&[KIND, record.format])
                .u32(0);
            self.table.pointer(Some(record.target));
            self.table.pointer(Some(record.compile_options));
            self.table.pointer(Some(record.link_options));
            for &ends in &record.ranges {
                self.put_ends(ends);
            }
        }

        let descriptor = self.aligned_end();
        self.table.bytes.u16(DESCRIPTOR_VERSION).u16(count).u32(0);
        self.table.pointer(Some(first_record));
        // The host has no entries.
        self.put_ends(Ends::default());
        descriptor
    }
}

/// Returns the ties of an object that does nothing but register images, and so can be written anew.
///
/// Any other object gives `None`.
pub fn anchors_if_pure<'a>(
    object: &Object,
    containers: impl Iterator<Item = &'a Container>,
) -> Result<Option<Vec<Name>>> {
    if object.is_linked() || Platform::exactly(object).is_none() {
        return Ok(None);
    }
    for container in containers {
        if container.format != Format::SYCL_REGISTRATION || container.options.has_upstream_records {
            return Ok(None);
        }
    }

    let symbols = object.symbols()?;
    let mut names = symbols.iter().map(|symbol| &symbol.name);
    let has_start_checks = names.any(|name| name.starts_with(START_CHECK_PREFIX.as_bytes()));
    let mut anchors = Vec::new();
    for symbol in symbols {
        if !symbol.global || follows_from_a_tie(&symbol, has_start_checks) {
            continue;
        }
        if symbol.name.starts_with_any(&[TIE_PREFIX, WATCH_PREFIX]) {
            anchors.push(symbol.name);
        } else if symbol.defined || !NEEDED_SYMBOLS.iter().any(|name| symbol.name == *name) {
            return Ok(None);
        }
    }
    Ok(Some(anchors))
}

/// Returns whether `symbol` is one that the object needs for a watch or for a start check.
fn follows_from_a_tie(symbol: &Symbol, has_start_checks: bool) -> bool {
    if symbol.defined {
        return false;
    }
    let serves_a_check = symbol.weak || START_CHECK_NEEDS.iter().any(|name| symbol.name == *name);
    symbol.name.starts_with(WATCH_PREFIX.as_bytes()) || (has_start_checks && serves_a_check)
}

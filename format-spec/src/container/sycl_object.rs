//! Writes the tables through which a program registers its images with the DPC++ runtime.

use super::attributes::{PropertySet, Record};
use super::sycl::{COMPRESSED, IMAGE_TABLE, KIND, REGISTER, UNREGISTER};
use super::{Container, Format, Image, bundle_sections, compressed};
use crate::fields::Put;
use crate::gpu::Model;
use crate::host::Object;
use crate::host::startup::{Address, Platform, Startup, Table};
use crate::plan::Plan;
use crate::{Error, Name, Result};

/// Starts the names of the symbols that tie a registration object to the members of its archive.
pub const ANCHOR_PREFIX: &str = "__fatbundle_kernels_";
const TABLES: usize = 2;

struct Writer(Table);

impl Writer {
    fn here(&mut self) -> Option<Address> {
        Some((0, self.0.bytes.align(8)))
    }

    fn string(&mut self, text: &[u8]) -> Option<Address> {
        Some((0, self.0.bytes.c_string(text)))
    }

    /// Both ends of a table; an empty one has null pointers.
    fn rows<T>(
        &mut self,
        rows: Vec<T>,
        mut put: impl FnMut(&mut Table, T),
    ) -> [Option<Address>; 2] {
        let begin = if rows.is_empty() { None } else { self.here() };
        rows.into_iter().for_each(|row| put(&mut self.0, row));
        [begin, begin.map(|_| (0, self.0.bytes.len() as u64))]
    }

    fn entries(&mut self, record: &Record) -> [Option<Address>; 2] {
        let rows = record
            .entries
            .iter()
            .map(|entry| (self.string(&entry.name), entry))
            .collect();
        self.rows(rows, |table, (name, entry)| {
            if record.wide_entries {
                table.bytes.u64(0).u16(1).u16(8).u32(entry.flags);
            }
            table.pointer(None);
            table.pointer(name);
            table.bytes.u64(entry.size);
            if record.wide_entries {
                table.bytes.raw(&[0; 16])
            } else {
                table.bytes.u64(entry.flags.into())
            };
        })
    }

    fn properties(&mut self, set: &PropertySet) -> [Option<Address>; 2] {
        let rows = set.properties.iter().map(|property| {
            let value = if property.bytes.is_empty() {
                None
            } else {
                self.here()
            };
            // The runtime reads some values as C strings, although they are stored without an end.
            self.0.bytes.c_string(&property.bytes);
            (self.string(&property.name), value, property)
        });
        let rows = rows.collect();
        self.rows(rows, |table, (name, value, property)| {
            table.pointer(name);
            table.pointer(value);
            table
                .bytes
                .u64(property.kind.into())
                .u64(if value.is_some() {
                    property.bytes.len() as u64
                } else {
                    property.integer
                });
        })
    }

    /// The pointers of a record, in order.
    fn record(
        &mut self,
        target: &[u8],
        record: &Record,
        version: u16,
        image: [Option<Address>; 2],
    ) -> Vec<Option<Address>> {
        let mut pointers = [target, &record.compile_options, &record.link_options]
            .map(|text| self.string(text))
            .to_vec();
        if version < 3 {
            pointers.extend(self.rows(record.manifest.clone(), |table, byte| {
                table.bytes.push(byte)
            }));
        }
        pointers.extend(image);
        pointers.extend(self.entries(record));
        let sets = record
            .property_sets
            .iter()
            .map(|set| (self.string(&set.name), self.properties(set)))
            .collect();
        pointers.extend(self.rows(sets, |table, (name, [begin, end])| {
            [name, begin, end]
                .into_iter()
                .for_each(|to| table.pointer(to))
        }));
        pointers
    }
}

/// Every image must have its record. All are written in `version`, as the runtime steps through them by one size.
///
/// The images' sections have the names that Intel's tools look for, except `in_library`: a driver that searches a
/// library would take such a section for an input of its device link.
pub fn registration(images: &[Image], version: u16, in_library: bool) -> Result<Startup> {
    let count = u16::try_from(images.len()).ok().filter(|&count| count > 0);
    let count = count.ok_or_else(|| {
        Error::refused(format!(
            "one registration holds 1 to 65535 images, not {}",
            images.len()
        ))
    })?;
    let (mut writer, mut image_table) =
        (Writer(Table::new(".data.rel.ro")), Table::new(IMAGE_TABLE));
    let (mut payloads, mut records) = (Vec::<(Name, Plan)>::new(), Vec::new());
    for image in images {
        let target = image.target.id.splitn(2, |&byte| byte == b'-').nth(1);
        let (Some(record), Some(target), Model::Sycl) =
            (image.record(), target, image.target.model)
        else {
            return Err(Error::refused(format!(
                "the image for {} has no SYCL registration record",
                image.target
            )));
        };
        check_names(target, record)?;
        let stored = match (&image.stored, record.format) {
            (Some(frame), COMPRESSED) => frame.clone(),
            (None, COMPRESSED) => compressed::zstd_frame(&image.data)?,
            _ => image.data.clone(),
        };
        let name = if in_library {
            [b".sycl.", target].concat().into()
        } else {
            bundle_sections::section_name(&image.target.id)
        };
        let section = payloads
            .iter()
            .position(|(found, _)| *found == name)
            .unwrap_or(payloads.len());
        payloads.extend((section == payloads.len()).then(|| (name, Plan::default())));
        let payload = &mut payloads[section].1;
        payload.align(16);
        let ends = [0, stored.len()].map(|len| Some((TABLES + section, payload.offset() + len)));
        payload.copy(&stored);
        image_table.pointer(ends[0]);
        image_table.bytes.u64(stored.len());
        records.push((record.format, writer.record(target, record, version, ends)));
    }
    let [first_record, _] = writer.rows(records, |table, (format, pointers)| {
        table.bytes.u16(version).raw(&[KIND, format]).u32(0);
        pointers.into_iter().for_each(|to| table.pointer(to));
    });
    let Writer(mut table) = writer;
    let descriptor = (0, table.bytes.align(8));
    table.bytes.u16(1).u16(count).u32(0);
    [first_record, None, None]
        .into_iter()
        .for_each(|to| table.pointer(to));
    let payloads = payloads
        .into_iter()
        .map(|(name, plan)| (name, plan.finish()))
        .collect();
    Ok(Startup {
        loan: None,
        tables: vec![table, image_table],
        payloads,
        argument: descriptor,
        on_load: REGISTER,
        on_unload: UNREGISTER,
    })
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
        crate::limits::check_name("a string of a SYCL record", name.len() as u64)?;
    }
    Ok(())
}

/// For an object that does nothing but register images, and so can be written anew: its anchors.
pub fn anchors_if_pure<'a>(
    object: &Object,
    mut containers: impl Iterator<Item = &'a Container>,
) -> Result<Option<Vec<Name>>> {
    let globals = object.symbols()?.into_iter().filter(|symbol| symbol.global);
    let (defined, needed): (Vec<_>, Vec<_>) = globals.partition(|symbol| symbol.defined);
    let pure = Platform::exactly(object).is_some()
        && containers.all(|container| {
            container.format == Format::SYCL_REGISTRATION && !container.options.has_upstream_records
        })
        && defined
            .iter()
            .all(|symbol| symbol.name.starts_with(ANCHOR_PREFIX.as_bytes()))
        && needed.iter().all(|symbol| {
            [REGISTER, UNREGISTER, "atexit", "_GLOBAL_OFFSET_TABLE_"]
                .iter()
                .any(|name| symbol.name == *name)
        });
    Ok((pure && !object.is_linked())
        .then(|| defined.into_iter().map(|symbol| symbol.name).collect()))
}

//! The index in a host: which companions it has, and where they hold the images of each module.

use std::collections::HashMap;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, IntoBytes};

use super::identity::{self, Build, VERSION};
use super::rows::{self, CompanionRow, Header, ModuleRow, PieceRow};
use crate::bytes::strings::until_nul;
use crate::fields::Put;
use crate::gpu::Gpu;
use crate::host::Object;
use crate::host::startup::loader::INDEX_SECTION;
use crate::limits::{self, Budget};
use crate::{Name, Region, Result};

/// The most companions that one host can have.
pub const MOST_COMPANIONS: usize = 64;

/// Stands for the GPUs that no table knows yet.
const LATER: &str = "later";
const WHAT: &str = "the index of the companions";

/// What a host knows about its companions.
#[derive(Clone, Debug, PartialEq)]
pub struct Index {
    /// The build that its companions must belong to.
    pub build: Build,
    /// Whether it is meant to be installed with only some of them.
    pub is_optional: bool,
    /// The size of the pages that aligned pieces start.
    pub page_size: u32,
    /// What the loader calls the host in its messages.
    pub host_name: Name,
    /// What the loader says where no companion is installed.
    pub advice: Name,
    /// The companions.
    pub companions: Vec<Companion>,
    /// The modules whose images they hold.
    pub modules: Vec<SplitModule>,
}

/// One companion, as its host describes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Companion {
    /// The name of its file, which lies beside the host.
    pub file_name: Name,
    /// The number of bytes that are loaded from the start of that file.
    pub size: u64,
    /// The GPUs that it was made for. The companion with all other code has none.
    pub gpus: Vec<Gpu>,
    /// The GPUs that lose no module where it alone is installed.
    pub serves: Vec<Gpu>,
    /// Whether that holds for the GPUs that no table knows yet.
    pub serves_later: bool,
    /// How the name of its wheel starts, as in `demo_device_sm90-1.0`. It is empty for a plain file.
    pub wheel: Name,
    /// What the loader tells a user to do, once it has refused the file.
    pub remedy: Name,
}

/// The kind of container that a module has.
#[derive(Clone, Debug, PartialEq)]
pub enum Packing {
    /// A CUDA fatbin.
    Fatbin,
    /// A HIP bundle.
    Bundle {
        /// The target id of its entry for the host.
        host_id: Name,
    },
}

/// A module whose images lie in companions.
#[derive(Clone, Debug, PartialEq)]
pub struct SplitModule {
    /// The addresses of the pointers in its wrappers.
    pub slots: Vec<u64>,
    /// Its kind of container.
    pub packing: Packing,
    /// Whether each of its pieces starts a page, so that the loader can map them side by side.
    pub is_aligned: bool,
    /// Its pieces, by their numbers and then by their companions.
    pub pieces: Vec<Piece>,
}

/// Neighbouring images of one module, in one companion.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Piece {
    /// Its position in the module. Pieces with the same number are copies of each other.
    pub number: u32,
    /// The position of the companion that holds it.
    pub companion: u32,
    /// The offset of the module's whole container in that companion.
    pub container: u64,
    /// Its own offset there.
    pub offset: u64,
    /// The number of its bytes.
    pub size: u64,
    /// Its size with the padding that reaches to the end of a page.
    pub padded_size: u64,
    /// One bit for each companion beside which it is used. Without any, it is always used.
    pub needs: u64,
    /// The number of its images.
    pub image_count: u32,
    /// In a bundle, the target id of its one image.
    pub id: Name,
}

impl Index {
    /// Reads the index of a host that was split. Returns `None` for any other file.
    pub fn read(object: &Object) -> Result<Option<Self>> {
        match object.find_section_data(INDEX_SECTION) {
            Some(data) if data.starts_with(&rows::MAGIC)? => Self::decode(&data).map(Some),
            _ => Ok(None),
        }
    }

    /// Reads an index from its own bytes.
    pub fn decode(data: &Region) -> Result<Self> {
        let header: Header = data.record(0, WHAT)?;
        identity::require_known_version(data, header.version.get())?;
        let companion_count = header.companion_count.get().into();
        limits::check(
            "the number of companions",
            companion_count,
            MOST_COMPANIONS as u64,
        )?;

        let mut rest = data.skip(size_of::<Header>() as u64);
        let companions: Vec<CompanionRow> = take_rows(&mut rest, header.companion_count)?;
        let modules: Vec<ModuleRow> = take_rows(&mut rest, header.module_count)?;
        let decoder = Decoder {
            data,
            budget: Budget::for_size(data.len()),
            companion_count: header.companion_count.get(),
            slots: take_rows(&mut rest, header.slot_count)?,
            pieces: take_rows(&mut rest, header.piece_count)?,
            texts: rest.read(0, header.texts_size.get().into(), WHAT)?,
        };

        let companions = companions.iter().map(|row| decoder.companion(row));
        let modules = modules.iter().map(|row| decoder.module(row));
        Ok(Self {
            build: header.build,
            is_optional: header.flags.get() & rows::OPTIONAL != 0,
            page_size: header.page_size.get(),
            host_name: decoder.text(header.host_name)?,
            advice: decoder.text(header.advice)?,
            companions: companions.collect::<Result<_>>()?,
            modules: modules.collect::<Result<_>>()?,
        })
    }

    /// Returns the bytes of the index.
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        for companion in &self.companions {
            encoder.add_companion(companion);
        }
        for module in &self.modules {
            encoder.add_module(module);
        }
        let host_name = encoder.text(&self.host_name);
        let advice = encoder.text(&self.advice);

        let flags = if self.is_optional { rows::OPTIONAL } else { 0 };
        let header = Header {
            magic: rows::MAGIC,
            version: VERSION.into(),
            flags: flags.into(),
            build: self.build,
            companion_count: count_of(&encoder.companions),
            module_count: count_of(&encoder.modules),
            slot_count: count_of(&encoder.slots),
            piece_count: count_of(&encoder.pieces),
            texts_size: count_of(&encoder.texts),
            page_size: self.page_size.into(),
            host_name,
            advice,
        };
        let mut bytes = header.as_bytes().to_vec();
        bytes.raw(encoder.companions.as_bytes());
        bytes.raw(encoder.modules.as_bytes());
        bytes.raw(encoder.slots.as_bytes());
        bytes.raw(encoder.pieces.as_bytes());
        bytes.raw(&encoder.texts);
        bytes
    }
}

/// Reads so many rows from the start of `rest`, and moves that past them.
fn take_rows<T: FromBytes>(rest: &mut Region, count: U32) -> Result<Vec<T>> {
    let size = u64::from(count) * size_of::<T>() as u64;
    let bytes = rest.read(0, size, WHAT)?;
    *rest = rest.skip(size);
    let rows = bytes.chunks_exact(size_of::<T>());
    Ok(rows
        .filter_map(|row| T::read_from_bytes(row).ok())
        .collect())
}

fn count_of<T>(rows: &[T]) -> U32 {
    (rows.len() as u32).into()
}

/// The tables that the rows of an index refer to.
struct Decoder<'a> {
    data: &'a Region,
    /// Rows may share their texts and their pieces.
    budget: Budget,
    companion_count: u32,
    slots: Vec<U64>,
    pieces: Vec<PieceRow>,
    texts: Vec<u8>,
}

impl Decoder<'_> {
    fn part<'t, T>(&self, table: &'t [T], first: U32, count: U32) -> Result<&'t [T]> {
        let rest = table.get(first.get() as usize..);
        let Some(part) = rest.and_then(|rest| rest.get(..count.get() as usize)) else {
            return Err(self
                .data
                .damaged(0, format!("{WHAT} refers past its own end")));
        };
        self.budget.spend(size_of_val(part) as u64)?;
        Ok(part)
    }

    fn text(&self, offset: U32) -> Result<Name> {
        let Some(rest) = self.texts.get(offset.get() as usize..) else {
            return Err(self
                .data
                .damaged(0, format!("{WHAT} refers past its own end")));
        };
        let text = until_nul(rest);
        self.budget.spend(text.len() as u64)?;
        Ok(text.to_vec().into())
    }

    fn companion(&self, row: &CompanionRow) -> Result<Companion> {
        let serves = self.text(row.serves)?;
        Ok(Companion {
            file_name: identity::file_name(self.data, &self.text(row.file_name)?)?,
            size: row.size.get(),
            gpus: parse_gpus(&self.text(row.gpus)?),
            serves: parse_gpus(&serves),
            serves_later: serves.text().split(' ').any(|word| word == LATER),
            wheel: identity::file_name(self.data, &self.text(row.wheel)?)?,
            remedy: self.text(row.remedy)?,
        })
    }

    fn module(&self, row: &ModuleRow) -> Result<SplitModule> {
        let packing = match row.container.get() {
            rows::CUDA_FATBIN => Packing::Fatbin,
            rows::HIP_BUNDLE => Packing::Bundle {
                host_id: self.text(row.host_id)?,
            },
            _ => {
                return Err(self
                    .data
                    .damaged(0, format!("{WHAT} names an unknown container")));
            }
        };
        let slots = self.part(&self.slots, row.first_slot, row.slot_count)?;
        let pieces = self.part(&self.pieces, row.first_piece, row.piece_count)?;
        Ok(SplitModule {
            slots: slots.iter().map(|slot| slot.get()).collect(),
            packing,
            is_aligned: row.is_aligned != 0,
            pieces: pieces
                .iter()
                .map(|row| self.piece(row))
                .collect::<Result<_>>()?,
        })
    }

    fn piece(&self, row: &PieceRow) -> Result<Piece> {
        if row.companion.get() >= self.companion_count {
            return Err(self
                .data
                .damaged(0, format!("{WHAT} names an unknown companion")));
        }
        Ok(Piece {
            number: row.number.get(),
            companion: row.companion.get(),
            container: row.container.get(),
            offset: row.offset.get(),
            size: row.size.get(),
            padded_size: row.padded_size.get(),
            needs: row.needs.get(),
            image_count: row.image_count.get(),
            id: self.text(row.id)?,
        })
    }
}

fn parse_gpus(list: &Name) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for word in list.text().split_whitespace() {
        let fields: Vec<&str> = word.split(':').collect();
        gpus.extend(Gpu::of_id(fields[0], &fields[1..]));
    }
    gpus
}

#[derive(Default)]
struct Encoder {
    companions: Vec<CompanionRow>,
    modules: Vec<ModuleRow>,
    slots: Vec<U64>,
    pieces: Vec<PieceRow>,
    texts: Vec<u8>,
    text_offsets: HashMap<Vec<u8>, u32>,
}

impl Encoder {
    fn text(&mut self, text: &[u8]) -> U32 {
        let known = self.text_offsets.entry(text.to_vec());
        (*known.or_insert_with(|| self.texts.c_string(text) as u32)).into()
    }

    fn add_companion(&mut self, companion: &Companion) {
        let gpus: Vec<String> = companion.gpus.iter().map(Gpu::to_string).collect();
        let mut serves: Vec<String> = companion.serves.iter().map(Gpu::to_string).collect();
        if companion.serves_later {
            serves.push(LATER.into());
        }
        let row = CompanionRow {
            size: companion.size.into(),
            file_name: self.text(&companion.file_name),
            gpus: self.text(gpus.join(" ").as_bytes()),
            serves: self.text(serves.join(" ").as_bytes()),
            wheel: self.text(&companion.wheel),
            remedy: self.text(&companion.remedy),
            reserved: 0.into(),
        };
        self.companions.push(row);
    }

    fn add_module(&mut self, module: &SplitModule) {
        let (container, host_id) = match &module.packing {
            Packing::Fatbin => (rows::CUDA_FATBIN, self.text(b"")),
            Packing::Bundle { host_id } => (rows::HIP_BUNDLE, self.text(host_id)),
        };
        self.modules.push(ModuleRow {
            first_slot: count_of(&self.slots),
            slot_count: count_of(&module.slots),
            first_piece: count_of(&self.pieces),
            piece_count: count_of(&module.pieces),
            container: container.into(),
            is_aligned: u16::from(module.is_aligned).into(),
            host_id,
        });

        self.slots
            .extend(module.slots.iter().map(|&slot| U64::new(slot)));
        for piece in &module.pieces {
            let row = PieceRow {
                number: piece.number.into(),
                companion: piece.companion.into(),
                container: piece.container.into(),
                offset: piece.offset.into(),
                size: piece.size.into(),
                padded_size: piece.padded_size.into(),
                needs: piece.needs.into(),
                image_count: piece.image_count.into(),
                id: self.text(&piece.id),
            };
            self.pieces.push(row);
        }
    }
}

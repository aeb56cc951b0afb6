//! Gives the modules of a split host the images that its companions hold.

use std::collections::HashMap;
use std::path::Path;

use fatbundle_format::host::Object;
use fatbundle_format::split::{Index, SplitModule, Trailer, companion};
use fatbundle_format::{Error, ErrorKind, Image, Result};

use super::search;
use crate::files::{FileRef, Found};
use crate::model::{Inventory, SideFile, SideRole, SplitPart};

/// Reads the companions that the loader would find for `host`, if that was split.
pub(crate) fn side_files(host: &Inventory) -> Vec<SideFile> {
    open_all(host, &[])
}

/// Gives `host` its companions. Those of the `offered` files that are its own come first.
pub fn attach_from(host: &mut Inventory, offered: &[FileRef]) {
    if host.side_file(SideRole::GpuCompanion).is_none() {
        let side_files = open_all(host, offered);
        join(host, side_files);
    }
}

fn open_all(host: &Inventory, offered: &[FileRef]) -> Vec<SideFile> {
    let Some(index) = host.root.index() else {
        return Vec::new();
    };
    let numbers: Vec<usize> = (0..index.companions.len()).collect();
    host.context
        .map(&numbers, |&number| open(host, index, number, offered))
}

/// Gives `host` its companions, and its modules the images that the loader would give them.
pub(crate) fn join(host: &mut Inventory, mut side_files: Vec<SideFile>) {
    let Some(index) = host.root.index().cloned() else {
        return;
    };

    let mut held = Vec::new();
    for (number, side_file) in side_files.iter_mut().enumerate() {
        match images_by_piece(&index, number, side_file) {
            Ok(images) => held.push(images),
            Err(fault) => {
                side_file.contents = Some(Err(fault.in_file(&side_file.file.path)));
                held.push(Held::new());
            }
        }
    }

    let is_whole = side_files.iter().all(|it| it.inventory().is_some());
    let mut installed = 0;
    for (number, side_file) in side_files.iter().enumerate() {
        installed |= u64::from(side_file.inventory().is_some()) << number;
    }
    host.side_files.extend(side_files);
    match add_images(host, &index, held, installed) {
        Ok(()) => host.root.has_all_companions = is_whole,
        Err(fault) => host.root.unread.push(fault.in_file(host.path()).into()),
    }
}

/// Returns the companion with this number. It has no owners, as its images become the host's own.
fn open(host: &Inventory, index: &Index, number: usize, offered: &[FileRef]) -> SideFile {
    let companion = &index.companions[number];
    let mut refused = None;
    for file in offered {
        if file.path.file_name().as_encoded_bytes() != companion.file_name.as_bytes() {
            continue;
        }
        let side_file = open_file(host, index, number, file.clone());
        if side_file.inventory().is_some() {
            return side_file;
        }
        refused = Some(side_file);
    }

    let own = match search::companion_file(&host.context, &host.file, companion) {
        Ok(file) => open_file(host, index, number, file),
        Err(fault) => SideFile {
            role: SideRole::GpuCompanion,
            file: search::beside(&host.file, &companion.file_name),
            contents: Some(Err(fault)),
            owners: Vec::new(),
        },
    };
    match refused {
        Some(refused) if own.contents.is_none() => refused,
        _ => own,
    }
}

fn open_file(host: &Inventory, index: &Index, number: usize, file: FileRef) -> SideFile {
    let mut side_file = SideFile::open(&host.context, SideRole::GpuCompanion, file);
    side_file.owners.clear();
    if let Some(inventory) = side_file.inventory()
        && let Err(fault) = require_belonging(inventory, index, number)
    {
        side_file.contents = Some(Err(fault.in_file(&side_file.file.path)));
    }
    side_file
}

/// Fails where the loader would refuse the file.
fn require_belonging(file: &Inventory, index: &Index, number: usize) -> Result<()> {
    file.require_whole()?;
    let Some(SplitPart::Companion(identity)) = &file.root.split else {
        return Err(Error::new(ErrorKind::Damaged, "this is no companion"));
    };
    if identity.build != index.build || identity.number as usize != number {
        let cause = "this companion is of another build than its host";
        return Err(Error::new(ErrorKind::Damaged, cause));
    }
    if file.root.data.len() < index.companions[number].size {
        return Err(Error::new(
            ErrorKind::Damaged,
            "this companion is cut short",
        ));
    }
    Trailer::ending_at(&file.root.data, index.companions[number].size)?;
    Ok(())
}

/// The images in one companion, by the position of their module and the number of their piece.
type Held = HashMap<(usize, u32), Vec<Image>>;

fn images_by_piece(index: &Index, number: usize, side_file: &SideFile) -> Result<Held> {
    let mut held = Held::new();
    let Some(inventory) = side_file.inventory() else {
        return Ok(held);
    };
    let data = &inventory.root.data;
    let mut images_left = inventory.root.entries().len();
    let differs = "its images are not those that its host lists";

    for (position, module) in index.modules.iter().enumerate() {
        let pieces = module.pieces.iter();
        let mut own = pieces
            .filter(|it| it.companion as usize == number)
            .peekable();
        let Some(offset) = own.peek().map(|first| first.container) else {
            continue;
        };
        let images = companion::images_at(data, offset)?;
        let listed: u64 = own.clone().map(|it| u64::from(it.image_count)).sum();
        if listed != images.len() as u64 || images.len() > images_left {
            return Err(data.damaged(offset, differs));
        }
        images_left -= images.len();

        let mut images = images.into_iter();
        for piece in own {
            let of_piece = images.by_ref().take(piece.image_count as usize);
            held.insert((position, piece.number), of_piece.collect());
        }
    }
    Ok(held)
}

/// `installed` has a bit for each companion that is there and can be loaded.
fn add_images(
    host: &mut Inventory,
    index: &Index,
    mut held: Vec<Held>,
    installed: u64,
) -> Result<()> {
    let containers = host.root.containers_by_slot();
    let mut additions = Vec::new();
    for (position, module) in index.modules.iter().enumerate() {
        let container = module.slots.first().and_then(|slot| containers.get(slot));
        let Some(&container) = container else {
            let cause = "the index of its companions lists a module that it does not have";
            return Err(Error::new(ErrorKind::Damaged, cause));
        };
        additions.push((
            container,
            take_images(position, module, &mut held, installed),
        ));
    }
    host.root.add_images(additions);
    Ok(())
}

/// Takes each piece of a module from the first companion that has it, as the loader does.
fn take_images(
    position: usize,
    module: &SplitModule,
    held: &mut [Held],
    installed: u64,
) -> Vec<Image> {
    let mut images = Vec::new();
    let mut last_number = None;
    for piece in &module.pieces {
        if last_number != Some(piece.number)
            && (piece.needs == 0 || piece.needs & installed != 0)
            && let Some(own) = held[piece.companion as usize].remove(&(position, piece.number))
        {
            images.extend(own);
            last_number = Some(piece.number);
        }
    }
    images
}

/// Returns whether `file` is a companion whose host lies beside it, and so shows its images.
pub fn is_read_with_host(file: &Inventory) -> bool {
    let Some(SplitPart::Companion(identity)) = &file.root.split else {
        return false;
    };
    let host = search::beside(&file.file, &identity.host_name);
    if host.is_file() {
        return is_host_of(&host, file);
    }

    // The host may have been renamed. The files of a package are too costly to unpack for that.
    if file.file.package().is_some() {
        return false;
    }
    let neighbours = file.file.beside(Path::new("")).children();
    neighbours
        .iter()
        .any(|it| it.is_file() && is_host_of(it, file))
}

/// Returns whether `file` is a companion in a device wheel, and its walk reads the host wheel too.
pub fn is_read_with_host_wheel(found: &Found, file: &Inventory) -> bool {
    let Some(SplitPart::Companion(identity)) = &file.root.split else {
        return false;
    };
    let host = search::host_wheel(&file.file, identity);
    !found.is_named() && host.is_some_and(|host| found.is_walked_with(&host))
}

fn is_host_of(host: &FileRef, companion: &Inventory) -> bool {
    let data = host.data(&companion.context);
    let index = data.and_then(|data| Index::read(&Object::parse_host(&data)?));
    let Ok(Some(index)) = index else {
        return false;
    };

    let name = companion.path().file_name().as_encoded_bytes();
    let mut companions = index.companions.iter();
    companions.any(|companion| companion.file_name.as_bytes() == name)
}

//! Cuts each module into pieces, and lays out the companions that hold them.

use std::cmp::Reverse;

use fatbundle_format::host::elf::Header;
use fatbundle_format::split::companion::{self, Share, Written};
use fatbundle_format::split::{Identity, Packing, Piece, SplitModule};
use fatbundle_format::{Image, Result};
use fatbundle_unbundler::model::Module;

use super::assign::Holding;
use super::movable::Movable;

/// The most pieces of one host that are mapped one by one. Linux allows a process 65,530 mappings.
const MOST_MAPPED_PIECES: usize = 8192;

/// Neighbouring images of a module that the same companions hold.
struct Run {
    /// The positions of those companions.
    holders: Vec<usize>,
    /// The companions beside which the loader uses them, as [`Piece::needs`] has them.
    needs: u64,
    images: Vec<Image>,
}

/// A module on its way to the companions.
pub(super) struct CutModule {
    /// Its entry in the index, whose pieces are added as the companions are laid out.
    pub listed: SplitModule,
    runs: Vec<Run>,
}

impl CutModule {
    /// Cuts `module` wherever the next image lies in other companions than the last.
    pub fn new(module: Module, movable: &Movable, holdings: &[Holding]) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for entry in module.entries() {
            let mut holders: Vec<usize> = (0..holdings.len()).collect();
            holders.retain(|&holder| holdings[holder].has(entry));
            let image = entry.image().clone();
            let needs = holdings.iter().fold(0, |all, it| all | it.needs_of(entry));
            let may_share_a_piece = movable.packing == Packing::Fatbin;
            match runs.last_mut() {
                Some(run) if may_share_a_piece && run.holders == holders && run.needs == needs => {
                    run.images.push(image);
                }
                _ => runs.push(Run {
                    holders,
                    needs,
                    images: vec![image],
                }),
            }
        }

        let listed = SplitModule {
            slots: movable.slots.clone(),
            packing: movable.packing.clone(),
            is_aligned: false,
            pieces: Vec::new(),
        };
        Self { listed, runs }
    }

    fn size(&self) -> u64 {
        let images = self.runs.iter().flat_map(|run| &run.images);
        images.map(|image| image.as_stored().len()).sum()
    }

    /// Returns whether some set of companions needs the loader to put it together.
    fn may_need_joining(&self) -> bool {
        let mut runs = self.runs.windows(2);
        runs.any(|pair| pair[0].holders != pair[1].holders || pair[0].needs != pair[1].needs)
    }

    /// Returns the numbers of the pieces that this companion holds.
    fn numbers_in(&self, companion: usize) -> Vec<usize> {
        let mut numbers: Vec<usize> = (0..self.runs.len()).collect();
        numbers.retain(|&number| self.runs[number].holders.contains(&companion));
        numbers
    }
}

/// Chooses the modules whose pieces start pages, the largest first.
///
/// To copy a module that fits into one page costs no more memory than the header of a mapped one.
pub(super) fn choose_aligned(modules: &mut [CutModule], page_size: u64) {
    let mut candidates: Vec<&mut CutModule> = modules.iter_mut().collect();
    candidates.retain(|module| module.may_need_joining() && module.size() > page_size);
    candidates.sort_by_cached_key(|module| Reverse(module.size()));

    let mut pieces = 0;
    for module in candidates {
        pieces += module.runs.len();
        module.listed.is_aligned = pieces <= MOST_MAPPED_PIECES;
    }
}

/// Lays out the companion with this identity, and tells the modules where their pieces lie in it.
pub(super) fn lay_out(
    host: &Header,
    identity: &Identity,
    modules: &mut [CutModule],
) -> Result<Written> {
    let companion = identity.number as usize;
    let mut shares = Vec::new();
    let mut positions = Vec::new();
    for (position, module) in modules.iter().enumerate() {
        let numbers = module.numbers_in(companion);
        if numbers.is_empty() {
            continue;
        }
        positions.push(position);
        shares.push(Share {
            packing: &module.listed.packing,
            is_aligned: module.listed.is_aligned,
            pieces: numbers
                .iter()
                .map(|&it| &module.runs[it].images[..])
                .collect(),
        });
    }
    let written = companion::write(host, identity, &shares)?;

    for (position, places) in positions.into_iter().zip(&written.pieces) {
        let module = &mut modules[position];
        for (number, place) in module.numbers_in(companion).into_iter().zip(places) {
            module.listed.pieces.push(Piece {
                number: number as u32,
                companion: identity.number,
                needs: module.runs[number].needs,
                ..place.clone()
            });
        }
        module.listed.pieces.sort_by_key(|piece| piece.number);
    }
    Ok(written)
}

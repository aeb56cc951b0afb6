//! Reads what `kernels` shows of one file.

use fatbundle_format::{Error, ErrorKind, Result};
use fatbundle_unbundler::Selection;
use fatbundle_unbundler::files::Found;
use fatbundle_unbundler::kernels::{Argument, Figures, Kernel, Kernels};
use serde::{Serialize, Serializer};

use crate::commands::report::{self, UnreadRow, json_name};

/// The kernels of one file.
#[derive(Default, Serialize)]
pub struct KernelList {
    /// The kernels that are selected.
    #[serde(serialize_with = "as_json")]
    pub kernels: Vec<Kernel>,
    /// The parts and images whose kernels are not known.
    pub unread: Vec<UnreadRow>,
    /// What is wrong with the file or with its images.
    #[serde(skip)]
    pub errors: Vec<Error>,
    /// What the file holds instead, if the selection matches nothing in it.
    #[serde(skip)]
    pub mismatch: Option<Error>,
}

impl KernelList {
    /// Returns the list of a file that cannot be read.
    pub fn failed(error: Error) -> Self {
        Self {
            errors: vec![error],
            ..Self::default()
        }
    }

    /// Lists the selected kernels of a file.
    pub fn read(found: &Found, selection: &Selection) -> Result<Self> {
        let inventory = report::open(found)?;
        let mut list = Self {
            errors: inventory.problems().collect(),
            unread: UnreadRow::all(&inventory),
            ..Self::default()
        };

        match Kernels::of(&inventory, selection) {
            Ok(kernels) => list.add(kernels),
            Err(error) if error.kind() == ErrorKind::NoMatch => list.mismatch = Some(error),
            Err(error) => return Err(error),
        }
        Ok(list)
    }

    fn add(&mut self, kernels: Kernels) {
        self.kernels = kernels.rows;
        for reason in kernels.unread {
            self.unread.push(UnreadRow::of(&reason));
            if reason.kind() != ErrorKind::Unsupported {
                self.errors.push(reason);
            }
        }
    }

    /// Returns whether there is no kernel, and no part that could hold one.
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.unread.is_empty()
    }
}

#[derive(Serialize)]
struct KernelJson<'a> {
    name: String,
    demangled: &'a str,
    target: String,
    device: &'a str,
    member: Option<String>,
    index: usize,
    #[serde(flatten)]
    figures: Figures,
    arguments: Option<&'a [Argument]>,
    hollow: bool,
}

fn as_json<S: Serializer>(kernels: &[Kernel], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(kernels.iter().map(|kernel| KernelJson {
        name: json_name(kernel.name()),
        demangled: kernel.demangled(),
        target: json_name(kernel.target()),
        device: kernel.device(),
        member: kernel.member().map(json_name),
        index: kernel.index(),
        figures: kernel.figures(),
        arguments: kernel.arguments(),
        hollow: kernel.is_hollow(),
    }))
}

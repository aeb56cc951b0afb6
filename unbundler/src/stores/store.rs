//! A store, as far as the names of its files tell.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use fatbundle_format::FilePath;
use fatbundle_format::gpu::{Gpu, Label};

use crate::files::FileRef;

/// Files that are alternatives for different GPUs of one maker.
pub struct Store {
    /// The nearest folder above them whose name has no GPU in it.
    pub path: FilePath,
    /// Its files, in the order of the walk.
    pub files: Vec<StoreFile>,
    /// The libraries of the same tree that are known to load it.
    pub(super) owners: Vec<FileRef>,
    /// All binaries of the same tree, where it has shared libraries that those may need.
    pub(super) neighbours: Vec<FileRef>,
    /// The names of the libraries that those binaries need.
    pub(super) dependencies: Memo<(), Arc<HashSet<String>>>,
    /// The position of its smallest file of code.
    pub(super) smallest: Memo<(), Option<usize>>,
    /// Which of its files hold the same kernels.
    pub(super) twins: Twins,
    /// Whether it has a file for a GPU or target, by the name of that.
    pub(super) answers: Memo<String, bool>,
    /// The labels of the files that a list of GPUs needs.
    pub(super) needed: Memo<Vec<Gpu>, Arc<BTreeSet<Label>>>,
    /// Its parts in other wheels, where `split` has shared it out.
    pub(super) other_parts: Memo<(), Vec<Arc<Store>>>,
}

/// One file of a [`Store`].
pub struct StoreFile {
    /// The file itself.
    pub file: FileRef,
    /// The GPU or family that its path names.
    pub label: Label,
    /// Its path in the store, without the label.
    pub(super) unlabelled: String,
    /// Its bytes on disk, or once it is unpacked.
    pub size: u64,
    /// What it is to its store.
    pub part: Part,
    /// Whether it has further names, under which other GPUs may load it.
    pub has_links: bool,
}

/// What a file is to its store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// Device code without a host, provided that its content agrees with its name.
    Code,
    /// A file that a known layout puts with one GPU's code.
    Data,
    /// A shared library that a known layout fills with one GPU's code, in a form that is not read.
    Resource,
    /// A package that a known layout fills with one GPU's code.
    Package,
    /// A shared library that was built once for each GPU, under the same name but for that GPU.
    Library,
}

/// The place of one file in its store.
#[derive(Clone)]
pub struct Membership {
    /// The store.
    pub store: Arc<Store>,
    pub(super) position: usize,
}

impl Membership {
    /// Returns what the store says about the file, or about the package that it lies in.
    pub fn file(&self) -> &StoreFile {
        &self.store.files[self.position]
    }
}

impl Store {
    /// Returns the GPUs and families that its files are named for.
    pub fn labels(&self) -> BTreeSet<&Label> {
        self.files.iter().map(|file| &file.label).collect()
    }

    /// Returns those that its files of device code are named for.
    pub fn labels_of_code(&self) -> BTreeSet<&Label> {
        let code = self.files.iter().filter(|file| file.part != Part::Data);
        code.map(|file| &file.label).collect()
    }

    /// Returns whether its files are named for GPUs of the maker of `gpu`.
    pub fn has_maker_of(&self, gpu: &Gpu) -> bool {
        self.files
            .first()
            .is_some_and(|file| file.label.has_maker_of(gpu))
    }
}

/// Answers that take long to work out, and that many files of one store ask for.
pub(super) struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// Returns the answer for `key`, which `work` gives the first time.
    ///
    /// No lock is held meanwhile, as a thread that waits inside `work` may take up another file.
    pub(super) fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        if let Some(known) = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&key)
        {
            return known.clone();
        }
        let answer = work();
        let mut answers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        answers.insert(key, answer.clone());
        answer
    }
}

/// The positions of a store's files of code, by their paths without the GPU.
#[derive(Default)]
pub(super) struct Twins(pub HashMap<String, Vec<usize>>);

impl Twins {
    /// AMD's stores get none: their data files list the code that goes with them.
    pub(super) fn of(files: &[StoreFile]) -> Self {
        let mut twins = Self::default();
        for (position, file) in files.iter().enumerate() {
            if file.part == Part::Code && matches!(file.label, Label::Nvidia(_)) {
                let namesakes = twins.0.entry(file.unlabelled.clone()).or_default();
                namesakes.push(position);
            }
        }
        twins
    }
}

//! The syntax of GNU `ar`'s command line.

use std::ffi::{OsStr, OsString};
use std::iter::Peekable;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::Settings;
use fatbundle_format::archive::Flavor;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting};
use fatbundle_unbundler::io::system;

use crate::compat::common::{default_settings, is_offload_option, print_version, split_at_first};
use crate::console;
use crate::process::CONTEXT;

/// The text of `ar --help`. Build systems search it for `[D]`, `[T]` and `@<file>` to learn what an
/// archiver can do.
pub const HELP: &str = "Create and change static libraries, as GNU ar and xiar do

Usage: fatbundle ar [-qoffload-build] [-]KEY[MODIFIERS] [POSITION] [COUNT] ARCHIVE [MEMBER]...
       fatbundle ar [-qoffload-build] -M < SCRIPT

Keys:
  r    add or replace members       q    append members
  d    delete members               m    move members
  t    list members                 x    extract members
  p    print members                s    write the index

Modifiers:
  [a] [b] [i]  put members after, or before, the member POSITION
  [c]  do not say that the archive is created
  [D]  zero dates and owners (default)      [U]  real dates and owners
  [N]  use the COUNT-th member of a name    [o]  keep dates when extracting
  [P]  name members by their paths          [u]  replace only with newer files
  [s]  write an index (default)             [S]  write none
  [T]  make a thin archive                  [v]  say what is done
  [O]  list offsets too                     [f]  cut names to 15 bytes
  [l <text>]  as --record-libdeps

Options:
  -qoffload-build   keep libXMIC.a, with the members' MIC device halves, in step with libX.a
  --thin            make a thin archive
  --format=FORMAT   gnu (default), bsd or coff
  --output=DIR      extract into DIR
  --record-libdeps=TEXT  store the linker options that the library needs, such as '-L/opt/x -lm'
  --rsp-quoting=STYLE  posix or windows
  @<file>           read arguments from a file
  -M                read an MRI script from standard input
  --version

Example:
  fatbundle ar -qoffload-build rcs libsolver.a solver.o grid.o
";

const KEYS: &str = "rqdtxpm";
const MODIFIERS: &str = "abicuvsSDUNoOPTlMf";
const LONG_OPTIONS: [&str; 9] = [
    "--help",
    "--version",
    "--thin",
    "--output",
    "--plugin",
    "--target",
    "--rsp-quoting",
    "--format",
    "--record-libdeps",
];

type Words = Peekable<std::vec::IntoIter<OsString>>;

/// What `ar` is to do, as its key says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// The key `r` adds or replaces members.
    Replace,
    /// The key `q` appends members.
    Append,
    /// The key `d` deletes members.
    Delete,
    /// The key `m` moves members.
    Move,
    /// The key `t` lists members.
    List,
    /// The key `x` writes members to files.
    Extract,
    /// The key `p` prints members.
    Print,
    /// The modifier `s` alone writes the index.
    Index,
}

/// The command line of `ar` or `ranlib`.
pub struct Request {
    /// The keys and modifiers, in the order given.
    pub letters: String,
    /// How the library is written.
    pub settings: Settings,
    /// The folder that `--output` names, or else the empty path.
    pub folder: PathBuf,
    /// The linker options that `l` or `--record-libdeps` gives.
    pub dependencies: Option<OsString>,
    /// The arguments that are no options.
    pub operands: Vec<OsString>,
    quoting: Quoting,
}

/// The operands of an operation, each with its meaning.
pub struct Operands {
    /// The member that `a`, `b` or `i` puts others beside.
    pub neighbour: Option<PathBuf>,
    /// Which of several members of one name is meant, counted from 1.
    pub count: usize,
    /// The path of the library.
    pub archive: PathBuf,
    /// The files to add, or the members to work on.
    pub names: Vec<PathBuf>,
}

impl Request {
    /// Reads the `arguments`, as if `letters` came before them. Returns `None` if they ask for help
    /// or the version, which is then printed.
    pub fn parse(arguments: &[OsString], letters: &str) -> Result<Option<Self>> {
        let mut request = Self {
            letters: letters.into(),
            settings: default_settings(),
            folder: PathBuf::new(),
            dependencies: None,
            operands: Vec::new(),
            quoting: quoting_of(arguments),
        };
        let expanded = response::expand(&CONTEXT, arguments.iter().cloned(), request.quoting)?;
        let mut words = expanded.into_iter().peekable();
        while let Some(word) = words.next() {
            request.read_word(word, &mut words)?;
        }

        // A file's name that was taken for letters may hold an `h` or a `V` too.
        let is_well_formed = request
            .letters
            .chars()
            .all(|letter| is_known(letter) || "hV".contains(letter));
        if is_well_formed && request.has('h') {
            console::print(HELP)?;
            return Ok(None);
        }
        if is_well_formed && request.has('V') {
            print_version("GNU ar")?;
            return Ok(None);
        }

        request.settings.real_stamps = request.last_of("DU") == Some('U');
        request.settings.without_index = request.last_of("sS") == Some('S');
        request.settings.thin |= request.has('T');
        request.settings.full_paths = request.has('P');
        request.settings.short_names = request.has('f');
        Ok(Some(request))
    }

    fn read_word(&mut self, word: OsString, rest: &mut Words) -> Result<()> {
        if is_offload_option(&word) {
            self.settings.offload = true;
        } else if word == "-X32_64" || word == "-qnoipo" {
            // These options of AIX's and Intel's archivers change nothing here.
        } else if word.as_encoded_bytes().starts_with(b"--") {
            self.read_long_option(&word, rest)?;
        } else if self.takes_as_letters(&word) {
            self.read_letters(&word, rest)?;
        } else {
            self.operands.push(word);
        }
        Ok(())
    }

    fn read_long_option(&mut self, word: &OsStr, rest: &mut Words) -> Result<()> {
        let (name, attached) = split_at_first(word.as_encoded_bytes(), b'=');
        let name = String::from_utf8_lossy(name);
        let option = spelled_out(&name);
        match option {
            "--" => self.operands.extend(rest),
            "--help" => self.letters.push('h'),
            "--version" => self.letters.push('V'),
            "--thin" => self.settings.thin = true,
            "--output" => self.folder = value_of(option, attached, rest)?.into(),
            "--record-libdeps" => self.set_dependencies(value_of(option, attached, rest)?)?,
            "--format" => {
                let format = value_of(option, attached, rest)?;
                self.settings.flavor = Some(flavor_named(&format)?);
            }
            "--plugin" | "--target" | "--rsp-quoting" => {
                value_of(option, attached, rest)?;
            }
            _ => return Err(usage(format!("unknown option {}", Name::of_path(word)))),
        }
        Ok(())
    }

    /// Words are letters until one has named the operation, and after that only with a dash.
    fn takes_as_letters(&self, word: &OsStr) -> bool {
        let bytes = word.as_encoded_bytes();
        let has_dash = bytes.starts_with(b"-") && bytes.len() > 1;
        let has_operation = self
            .letters
            .contains(|letter| KEYS.contains(letter) || "sM".contains(letter));
        self.letters.is_empty() || has_dash || (!has_operation && are_known(bytes))
    }

    /// The letter `l` takes a text: the rest of the word as in `-rcl-lm`, or the next word.
    fn read_letters(&mut self, word: &OsStr, rest: &mut Words) -> Result<()> {
        let bytes = word.as_encoded_bytes();
        let has_dash = bytes.starts_with(b"-");
        let letters = bytes.strip_prefix(b"-").unwrap_or(bytes);
        let (before_l, behind_l) = split_at_first(letters, b'l');

        if let Some(text) = behind_l
            && has_dash
            && !text.is_empty()
            && (before_l.is_empty() || !are_known(letters))
        {
            self.letters.push_str(&String::from_utf8_lossy(before_l));
            return self.set_dependencies(system::os_string(text.into()));
        }

        self.letters.push_str(&String::from_utf8_lossy(letters));
        if behind_l.is_some()
            && let Some(text) = rest.next_if(|next| is_dependencies(next))
        {
            self.set_dependencies(text)?;
        }
        Ok(())
    }

    fn set_dependencies(&mut self, dependencies: OsString) -> Result<()> {
        if self.dependencies.is_some() {
            return Err(usage("the library's dependencies are given twice"));
        }
        self.dependencies = Some(dependencies);
        Ok(())
    }

    /// Returns the one of the letters in `choices` that was given last.
    pub fn last_of(&self, choices: &str) -> Option<char> {
        self.letters
            .chars()
            .rfind(|&letter| choices.contains(letter))
    }

    /// Returns whether the key or modifier `letter` was given.
    pub fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    /// Returns the one operation that the letters name.
    pub fn operation(&self) -> Result<Operation> {
        if let Some(unknown) = self.letters.chars().find(|&letter| !is_known(letter)) {
            let letter = unknown.escape_default();
            return Err(usage(format!("`{letter}` is no key or modifier")));
        }

        let keys: String = KEYS.chars().filter(|&key| self.has(key)).collect();
        match keys.as_str() {
            "r" | "q" if self.has('N') => Err(usage(
                "N chooses among members, and has no meaning when adding one",
            )),
            "r" => Ok(Operation::Replace),
            "q" => Ok(Operation::Append),
            "d" => Ok(Operation::Delete),
            "m" => Ok(Operation::Move),
            "t" => Ok(Operation::List),
            "x" => Ok(Operation::Extract),
            "p" => Ok(Operation::Print),
            "" if self.has('s') => Ok(Operation::Index),
            "" => Err(usage("no operation is given")),
            _ => Err(usage("two different operations are given")),
        }
    }

    /// Gives each operand the meaning that it has by the modifiers.
    pub fn named_operands(&self) -> Result<Operands> {
        let mut operands = self.operands.iter();

        let mut neighbour = None;
        if self.last_of("abi").is_some() {
            let name = required(operands.next(), "the member to put others beside")?;
            neighbour = Some(self.quoting.path(name));
        }

        let mut count = 1;
        if self.has('N') {
            let text = required(operands.next(), "the count for N")?;
            count = text.to_string_lossy().parse().unwrap_or(0);
        }
        if count == 0 {
            return Err(usage("the count for N must be above zero"));
        }

        let archive = required(operands.next(), "the archive's name")?;
        Ok(Operands {
            neighbour,
            count,
            archive: self.quoting.path(archive),
            names: operands.map(|name| self.quoting.path(name)).collect(),
        })
    }
}

fn usage(cause: impl Into<String>) -> Error {
    Error::refused(cause).hint("see `fatbundle ar --help`")
}

fn required<'a>(operand: Option<&'a OsString>, what: &str) -> Result<&'a OsString> {
    operand.ok_or_else(|| usage(format!("{what} is missing")))
}

/// This option must be known before the response files are read.
fn quoting_of(arguments: &[OsString]) -> Quoting {
    let style = arguments
        .iter()
        .find_map(|argument| argument.to_str()?.strip_prefix("--rsp-quoting="));
    match style {
        Some("windows") => Quoting::Windows,
        Some(_) => Quoting::Gnu,
        None => Quoting::NATIVE,
    }
}

/// A long option may be cut short while it stays the only one that starts so.
fn spelled_out(option: &str) -> &str {
    let candidates: Vec<&str> = LONG_OPTIONS
        .into_iter()
        .filter(|long| long.starts_with(option))
        .collect();
    match candidates[..] {
        [only] => only,
        _ => option,
    }
}

/// Returns what follows the `=` of an option, or else the next word.
fn value_of(option: &str, attached: Option<&[u8]>, rest: &mut Words) -> Result<OsString> {
    if let Some(value) = attached {
        return Ok(system::os_string(value.into()));
    }
    rest.next()
        .ok_or_else(|| usage(format!("{option} needs a value")))
}

fn flavor_named(format: &OsStr) -> Result<Flavor> {
    match format.to_str() {
        Some("gnu" | "default") => Ok(Flavor::Gnu),
        Some("bsd" | "darwin") => Ok(Flavor::Bsd),
        Some("coff") => Ok(Flavor::Coff),
        _ => Err(usage("the formats are gnu, bsd and coff")),
    }
}

/// Before binutils 2.36, and in llvm-ar, `l` takes no text. Old makefiles still say
/// `ar clq libx.a`, so a library's name is no such text.
fn is_dependencies(argument: &OsStr) -> bool {
    let extension = Path::new(argument).extension().unwrap_or_default();
    let is_library = extension == "a" || extension == "lib";
    !is_library || argument.as_encoded_bytes().trim_ascii().starts_with(b"-")
}

fn is_known(letter: char) -> bool {
    KEYS.contains(letter) || MODIFIERS.contains(letter)
}

fn are_known(letters: &[u8]) -> bool {
    letters.iter().all(|&letter| is_known(letter.into()))
}

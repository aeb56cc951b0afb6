//! The arguments of GNU `ar`, `xiar`, `xild -lib` and `ranlib`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{self, Access, Library, Position, Settings};
use fatbundle_format::archive::{Flavor, Member};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::output;
use fatbundle_unbundler::io::response::{self, Quoting, existing_path};

use super::common::{is_offload_option, listing, print_version};
use super::mri;
use crate::console::{self, Status};
use crate::process::CONTEXT;

// Build systems search this text for [D], [T] and @<file> to learn what an archiver can do.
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

Options:
  -qoffload-build   keep libXMIC.a, with the members' MIC device halves, in step with libX.a
  --thin            make a thin archive
  --format=FORMAT   gnu (default), bsd or coff
  --output=DIR      extract into DIR
  --rsp-quoting=STYLE  posix or windows
  @<file>           read arguments from a file
  -M                read an MRI script from standard input
  --version

Example:
  fatbundle ar -qoffload-build rcs libsolver.a solver.o grid.o
";

const KEYS: &str = "rqdtxpm";
const MODIFIERS: &str = "abicuvsSDUNoOPTlM";

#[derive(Default)]
struct Request {
    letters: String,
    settings: Settings,
    folder: Option<PathBuf>,
    operands: Vec<OsString>,
}

fn usage(cause: impl Into<String>) -> Error {
    Error::refused(cause).hint("see `fatbundle ar --help`")
}

impl Request {
    /// `None` where help or the version was asked for and printed.
    fn parse(arguments: &[OsString], mut letters: Option<String>) -> Result<Option<Self>> {
        let quoting = match arguments.iter().find_map(|argument| argument.to_str()?.strip_prefix("--rsp-quoting=")) {
            Some("windows") => Quoting::Windows,
            Some(_) => Quoting::Gnu,
            None => Quoting::NATIVE,
        };
        let (mut request, mut arguments) =
            (Self::default(), response::expand(&CONTEXT, arguments.iter().cloned(), quoting)?.into_iter());
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            let (option, attached) =
                text.split_once('=').map_or((&*text, None), |(option, value)| (option, Some(value.into())));
            let mut value = || {
                attached.clone().or_else(|| arguments.next()).ok_or_else(|| usage(format!("{option} needs a value")))
            };
            match option {
                _ if is_offload_option(&argument) => request.settings.offload = true,
                "--" => request.operands.extend(arguments.by_ref()),
                "--help" | "-h" => return console::print(HELP).map(|()| None),
                "--version" | "-V" | "V" if option != "V" || letters.is_none() => {
                    return print_version("GNU ar").map(|_| None);
                }
                "--thin" => request.settings.thin = true,
                "--output" => request.folder = Some(value()?.into()),
                "--plugin" | "--target" | "--rsp-quoting" => _ = value()?,
                "-X32_64" | "-qnoipo" => {}
                "--format" => {
                    request.settings.flavor = Some(match value()?.to_str() {
                        Some("gnu" | "default") => Flavor::Gnu,
                        Some("bsd" | "darwin") => Flavor::Bsd,
                        Some("coff") => Flavor::Coff,
                        _ => return Err(usage("the formats are gnu, bsd and coff")),
                    });
                }
                _ if text.starts_with("--") => {
                    return Err(usage(format!("unknown option {}", Name::of_path(&argument))));
                }
                _ if letters.is_none()
                    || (text.starts_with('-') && text.len() > 1 && !Path::new(&argument).exists()) =>
                {
                    letters.get_or_insert_default().push_str(text.trim_start_matches('-'));
                }
                _ => request.operands.push(argument),
            }
        }
        request.letters = letters.unwrap_or_default();
        let last = |choices: [char; 2]| request.letters.chars().rfind(|letter| choices.contains(letter));
        (request.settings.real_stamps, request.settings.without_index) =
            (last(['D', 'U']) == Some('U'), last(['s', 'S']) == Some('S'));
        request.settings.thin |= request.has('T');
        request.settings.full_paths = request.has('P');
        Ok(Some(request))
    }

    fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    fn key(&self) -> Result<char> {
        if let Some(unknown) =
            self.letters.chars().find(|&letter| !KEYS.contains(letter) && !MODIFIERS.contains(letter))
        {
            return Err(usage(format!("`{}` is no key or modifier", unknown.escape_default())));
        }
        match KEYS.chars().filter(|&key| self.has(key)).collect::<Vec<_>>()[..] {
            [key] => Ok(key),
            [] if self.has('s') => Ok('s'),
            [] => Err(usage("no operation is given")),
            _ => Err(usage("two different operations are given")),
        }
    }

    fn say(&self, letter: char, name: &Name) -> Result<()> {
        if self.has('v') {
            console::print_bytes(
                &[format!("{letter} - ").as_bytes(), &console::exact_unless_terminal(name), b"\n"].concat(),
            )
        } else {
            Ok(())
        }
    }
}

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let Some(request) = Request::parse(arguments, None)? else { return Ok(Status::Done) };
    if request.has('M') {
        return mri::run(request.settings);
    }
    let key = request.key()?;
    let mut operands = request.operands.iter();
    let mut next = |what: &str| operands.next().ok_or_else(|| usage(format!("{what} is missing")));
    let neighbour =
        "abi".contains(|letter| request.has(letter)).then(|| next("the member to put others beside")).transpose()?;
    let count = request.has('N').then(|| next("the count for N")).transpose()?;
    let count = count
        .map_or(Some(1), |count| count.to_str()?.parse().ok().filter(|&count| count > 0))
        .ok_or_else(|| usage("the count for N must be above zero"))?;
    let path = existing_path(next("the archive's name")?);
    let files: Vec<PathBuf> = operands.map(|operand| existing_path(operand)).collect();

    let access = match key {
        'r' | 'q' => Access::Create,
        't' | 'x' | 'p' if !request.has('s') => Access::Read,
        _ => Access::Change,
    };
    let mut library = Library::open(&CONTEXT, &path, access, request.settings)?;
    let position = neighbour.map(|name| library.member_name(name.as_ref())).map(if request.has('a') {
        Position::After
    } else {
        Position::Before
    });
    let names: Vec<Name> = files.iter().map(|file| library.member_name(file)).collect();
    let mut done = Vec::new();
    let status = match key {
        // As in GNU ar, a quick append that asks for an index replaces.
        'r' | 'q' if key == 'r' || request.has('s') => {
            let slots = library.read_files(&files)?;
            done = library.replace(slots, position.as_ref(), request.has('u'));
            Status::Done
        }
        'q' => {
            for slot in library.read_files(&files)? {
                done.push(('a', slot.member.name.clone()));
                library.insert(slot, position.as_ref());
            }
            Status::Done
        }
        'd' | 'm' => {
            for name in names {
                match (library.find(&name, count).map(|at| library.slots.remove(at)), key) {
                    (Some(slot), 'm') => library.insert(slot, position.as_ref()),
                    (None, 'm') => return Err(library.no_such_member(&name)),
                    (None, _) => {
                        library.warnings.push(library.no_such_member(&name).to_string());
                        continue;
                    }
                    _ => {}
                }
                done.push((key, name));
            }
            Status::Done
        }
        's' => Status::Done,
        _ => read(&request, key, &library, &names, count)?,
    };
    if access != Access::Read && !(key == 'd' && done.is_empty() && !request.has('s')) {
        library.save()?;
        if !library.existed && !request.has('c') {
            console::note(format!("creating {}", Name::of_path(&path)));
        }
    }
    console::warn(&library.warnings);
    done.iter().try_for_each(|(letter, name)| request.say(*letter, name))?;
    Ok(status)
}

fn read(request: &Request, key: char, library: &Library, names: &[Name], count: usize) -> Result<Status> {
    let (slots, missing) = library.select(names, count);
    let members: Vec<&Member> =
        slots.iter().map(|slot| &slot.member).chain(slots.iter().flat_map(|slot| &slot.halves)).collect();
    match key {
        't' => console::print_bytes(
            &members.iter().flat_map(|member| listing(library, member, request.has('v'))).collect::<Vec<u8>>(),
        )?,
        'x' => {
            console::warn(archiver::extract(
                library,
                &members,
                request.folder.as_deref().unwrap_or(Path::new(".")),
                request.has('o'),
            )?);
            members.iter().try_for_each(|member| request.say('x', &member.name))?;
        }
        _ => {
            for member in members {
                if request.has('v') {
                    console::print(&format!("\n<{}>\n\n", member.name))?;
                }
                output::write(&CONTEXT, Path::new("-"), member.data.clone())?;
            }
        }
    }
    Ok(missing.iter().map(|name| console::report(&library.no_such_member(name))).max().unwrap_or(Status::Done))
}

pub fn run_as_xild(arguments: &[OsString]) -> Result<Status> {
    let (library_options, rest): (Vec<OsString>, Vec<OsString>) =
        arguments.iter().cloned().partition(|argument| argument == "-lib" || argument == "/lib");
    let is_windows_style = rest
        .iter()
        .any(|argument| argument.to_string_lossy().get(1..5).is_some_and(|option| option.eq_ignore_ascii_case("out:")));
    match rest.iter().any(|argument| argument == "--help" || argument == "--version") || !library_options.is_empty() {
        true if is_windows_style => super::librarian::run(&rest),
        true => run(&rest),
        false => Err(Error::refused("fatbundle stands in for `xild -lib` only, and does not link")
            .hint("add -lib, or use the real linker")),
    }
}

pub fn run_as_ranlib(arguments: &[OsString]) -> Result<Status> {
    let arguments: Vec<OsString> =
        arguments.iter().map(|argument| if argument == "-v" { "--version".into() } else { argument.clone() }).collect();
    let Some(request) = Request::parse(&arguments, Some("s".into()))? else { return Ok(Status::Done) };
    if request.operands.is_empty() || request.letters.contains(|letter| !"sDUt".contains(letter)) {
        return Err(Error::refused("usage: ranlib [-D] [-U] [-t] [-qoffload-build] ARCHIVE..."));
    }
    let index = |path: &OsString| {
        let mut library = Library::open(&CONTEXT, path.as_ref(), Access::Change, request.settings)?;
        library.save().map(|()| console::warn(&library.warnings))
    };
    Ok(request
        .operands
        .iter()
        .filter_map(|path| index(path).err())
        .map(|error| console::report(&error))
        .max()
        .unwrap_or(Status::Done))
}

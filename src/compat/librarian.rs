//! The arguments of Microsoft's `lib.exe` and Intel's `xilib`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fatbundle_bundler::archiver::{Access, Library, Settings, Slot};
use fatbundle_format::archive::{self, Flavor, base_name};
use fatbundle_format::host::coff;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::response::{self, Quoting, existing_path};
use fatbundle_unbundler::io::{input, output, paths, system};

use super::common::{is_offload_option, print_version};
use crate::console::{self, Status};
use crate::process::CONTEXT;

pub const HELP: &str = "Create and change COFF libraries, as lib.exe and xilib do

Usage: fatbundle lib [-qoffload-build] [OPTIONS] [OBJECT | LIBRARY | @FILE]...

Options, with / or -, in any letter case:
  /OUT:NAME.lib     the library to write [default: named after the first input]
  /LIST[:FILE]      list the members
  /EXTRACT:MEMBER   write one member to a file, which /OUT may name
  /REMOVE:MEMBER    leave a member out
  /MACHINE:NAME     X64, X86, ARM64, ARM64EC or ARM: refuse objects for another
  /LIBPATH:DIR      look for inputs there too
  /WX               treat warnings as errors
  /NOLOGO
  -qoffload-build   keep NAMEMIC.a, with the members' MIC device halves, in step

Example:
  fatbundle lib /NOLOGO /OUT:fill.lib fill.obj
";

/// These change nothing in a library of objects.
const WITHOUT_EFFECT: [&str; 10] = [
    "nologo",
    "ltcg",
    "ignore",
    "verbose",
    "errorreport",
    "subsystem",
    "nodefaultlib",
    "brepro",
    "qnoipo",
    "ignoreempty",
];

#[derive(Default)]
struct Request {
    offload: bool,
    output: Option<PathBuf>,
    list: Option<PathBuf>,
    extract: Option<Name>,
    remove: Vec<Name>,
    machine: Option<&'static str>,
    warnings_are_errors: bool,
    inputs: Vec<PathBuf>,
}

fn parse(arguments: Vec<OsString>) -> Result<Request> {
    let (mut request, mut folders) = (Request::default(), Vec::new());
    for argument in arguments {
        let bytes = argument.as_encoded_bytes();
        let (key, value) = bytes
            .iter()
            .position(|&byte| byte == b':')
            .map_or((bytes, &[][..]), |colon| (&bytes[..colon], &bytes[colon + 1..]));
        let option = String::from_utf8_lossy(key.strip_prefix(b"/").or(key.strip_prefix(b"-")).unwrap_or_default())
            .to_lowercase();
        let path = || existing_path(&system::os_string(value.into()));
        match (option.as_str(), value.is_empty()) {
            _ if is_offload_option(&argument) => request.offload = true,
            ("out", false) => request.output = Some(path()),
            ("list", is_bare) => request.list = Some(if is_bare { "-".into() } else { path() }),
            ("extract", false) => request.extract = Some(value.into()),
            ("remove", false) => request.remove.push(value.into()),
            ("libpath", false) => folders.push(path()),
            ("wx", _) => request.warnings_are_errors = !value.eq_ignore_ascii_case(b"no"),
            ("machine", false) => {
                let machines = [
                    ("x64", "x86_64"),
                    ("amd64", "x86_64"),
                    ("x86", "i386"),
                    ("i386", "i386"),
                    ("arm64", "aarch64"),
                    ("arm64x", "aarch64"),
                    ("arm64ec", "arm64ec"),
                    ("arm", "thumbv7"),
                ];
                let machine = machines.into_iter().find(|(name, _)| value.eq_ignore_ascii_case(name.as_bytes()));
                request.machine = Some(
                    machine.ok_or_else(|| Error::refused(format!("{} is no known machine", Name::from(value))))?.1,
                );
            }
            ("def" | "export" | "name", _) => {
                return Err(Error::unsupported("import libraries cannot be made from definitions")
                    .hint("use llvm-lib or lib.exe for that"));
            }
            (option, _) if WITHOUT_EFFECT.contains(&option) => {}
            // On Unix, a file's path may start as an option does.
            (option, _) if option.is_empty() || option.contains(['/', '.']) || Path::new(&argument).exists() => {
                request.inputs.push(existing_path(&argument))
            }
            _ => {
                return Err(Error::refused(format!("{} is no option, or lacks its value", Name::of_path(&argument)))
                    .hint("see `fatbundle lib --help`"));
            }
        }
    }
    folders.extend(std::env::var_os("LIB").iter().flat_map(std::env::split_paths));
    for input in request.inputs.iter_mut().filter(|input| !input.exists()) {
        *input = folders.iter().map(|folder| folder.join(&input)).find(|path| path.is_file()).unwrap_or(input.clone());
    }
    Ok(request)
}

/// Windows' names are equal in any letter case and with either slash.
fn same_name(a: &[u8], b: &[u8]) -> bool {
    let plain = |byte: &u8| if *byte == b'\\' { b'/' } else { byte.to_ascii_lowercase() };
    a.iter().map(plain).eq(b.iter().map(plain))
}

/// By its whole name, or else by its last part where only one member has that.
fn find(library: &Library, name: &Name) -> Result<usize> {
    let matching = |part: fn(&[u8]) -> &[u8]| {
        (0..library.slots.len()).filter(|&at| same_name(part(&library.slots[at].member.name), name)).collect::<Vec<_>>()
    };
    match (&matching(|whole| whole)[..], &matching(base_name)[..]) {
        ([at, ..], _) | ([], [at]) => Ok(*at),
        (_, []) => Err(library.no_such_member(name)),
        _ => {
            Err(Error::refused(format!("several members are named {name}"))
                .hint("give the whole name, as /LIST shows it"))
        }
    }
}

fn check_machines(slots: &[Slot], mut machine: Option<&'static str>) -> Result<()> {
    for member in slots.iter().map(|slot| &slot.member) {
        let refused = |cause: String| Err(Error::refused(cause).in_member(Some(&member.name)));
        let head = member.data.head(32)?;
        let is_resource = head.starts_with(&[0, 0, 0, 0, 0x20, 0, 0, 0]);
        match (coff::machine_of(&head), machine) {
            (None, _)
                if is_resource || fatbundle_format::image::bitcode::is_bitcode(&head) || head.starts_with(&[0, 0]) => {}
            (None, _) => return refused("this is no COFF object, bitcode file or library".into()),
            (Some(own), Some(wanted)) if own != wanted && wanted != "arm64ec" && own != "arm64ec" => {
                return refused(format!("it is for {own}, but the library is for {wanted}"));
            }
            (own, _) => machine = machine.or(own),
        }
    }
    Ok(())
}

pub fn run(arguments: &[OsString]) -> Result<Status> {
    let is =
        |words: &[&str]| arguments.iter().any(|argument| words.iter().any(|word| argument.eq_ignore_ascii_case(word)));
    if is(&["--version"]) {
        return print_version("lib.exe");
    }
    if is(&["/?", "-?", "/help", "-help", "--help", "-h"]) {
        return console::print(HELP).map(|()| Status::Done);
    }
    let request = parse(response::expand(&CONTEXT, arguments.iter().cloned(), Quoting::Windows)?)?;
    let first = request
        .inputs
        .first()
        .ok_or_else(|| Error::refused("there is no input file").hint("see `fatbundle lib --help`"))?;
    let settings =
        Settings { offload: request.offload, flavor: Some(Flavor::Coff), full_paths: true, ..Settings::default() };
    let only_reads =
        request.extract.is_some() || (request.list.is_some() && request.output.is_none() && request.remove.is_empty());
    let path = request.output.clone().filter(|_| !only_reads).unwrap_or(first.with_extension("lib"));
    let mut library =
        Library::open(&CONTEXT, &path, if only_reads { Access::Scratch } else { Access::Overwrite }, settings)?;

    let (mut objects, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for path in &request.inputs {
        if !archive::is_archive(&input::open(&CONTEXT, path)?.head(8)?) {
            objects.extend(seen.insert(path).then(|| path.clone()));
            continue;
        }
        let other = Library::open(&CONTEXT, path, Access::Read, settings)?;
        library.slots.extend(other.slots);
        library.warnings.extend(other.warnings);
    }
    let mut positions: std::collections::HashMap<Vec<u8>, usize> = Default::default();
    let key = |name: &Name| name.text().to_lowercase().replace('\\', "/").into_bytes();
    library.slots.iter().enumerate().for_each(|(at, slot)| _ = positions.entry(key(&slot.member.name)).or_insert(at));
    for slot in library.read_files(&objects)? {
        match positions.get(&key(&slot.member.name)) {
            Some(&at) => library.slots[at] = slot,
            None => library.slots.push(slot),
        }
    }
    for name in &request.remove {
        library.slots.remove(find(&library, name)?);
    }
    if let Some(name) = &request.extract {
        let slot = &library.slots[find(&library, name)?];
        let own_name =
            || PathBuf::from(fatbundle_unbundler::io::file_names::FileNames::default().unique(&slot.member.name));
        let (path, mut outputs) = (request.output.clone().unwrap_or_else(own_name), output::Outputs::new(&CONTEXT));
        if request.inputs.iter().any(|input| paths::same_file(input, &path)) {
            return Err(Error::refused("the member would replace the library")
                .hint("name another file with /OUT")
                .in_file(&path));
        }
        outputs.stage(&path, slot.member.data.clone())?;
        if let Some(half) = slot.halves.first() {
            outputs.stage(&fatbundle_unbundler::runtime::mic::companion_of(&path), half.data.clone())?;
        }
        outputs.commit()?;
    } else if !only_reads {
        check_machines(&library.slots, request.machine)?;
        if let Some(warning) = library.warnings.first().filter(|_| request.warnings_are_errors) {
            return Err(Error::refused(warning.clone()).hint("/WX makes this an error"));
        }
        library.save()?;
    }
    console::warn(&library.warnings);
    if let Some(file) = &request.list {
        let members =
            library.slots.iter().map(|slot| &slot.member).chain(library.slots.iter().flat_map(|slot| &slot.halves));
        output::write(
            &CONTEXT,
            file,
            members
                .flat_map(|member| [console::exact_unless_terminal(&member.name), b"\n".to_vec()])
                .flatten()
                .collect::<Vec<u8>>(),
        )?;
    }
    Ok(Status::Done)
}

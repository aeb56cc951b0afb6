//! What goes beside the program when it is installed: links, completions and man pages.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;

use clap::Command;
use fatbundle_bundler::output::temporary::{self, Sweep};
use fatbundle_bundler::output::{self, Outputs};
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{paths, system};

use crate::compat;
use crate::console::{self, Status};
use crate::process::CONTEXT;

/// The title line of each of our man pages starts so.
const MAN_PAGE_MARK: &str = "\n.TH fatbundle";

fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|error| Error::io("create the folder", &error).in_file(folder))
}

/// Links this program into `folder`, under the name of each tool that it stands in for.
pub fn links(folder: &Path) -> Result<Status> {
    let program =
        std::env::current_exe().map_err(|error| Error::io("find this program", &error))?;
    let mut links = Vec::new();
    for name in compat::linked_names() {
        let link = folder.join(format!("{name}{EXE_SUFFIX}"));
        require_free_name(&link, &program)?;
        links.push(link);
    }

    create(folder)?;
    for link in &links {
        // What leads to this program already may be the program's only file.
        if !paths::same_file(link, &program) {
            make_link(&program, link)
                .map_err(|error| Error::io("create the link", &error).in_file(link))?;
        }
    }

    let folder = Name::of_path(folder);
    console::print(&format!("created {} links in {folder}\n", links.len()))?;
    Ok(Status::Done)
}

/// Fails where `link` is taken by anything but this program, or a link to another copy of it.
fn require_free_name(link: &Path, program: &Path) -> Result<()> {
    if link.symlink_metadata().is_err() || paths::same_file(link, program) {
        return Ok(());
    }
    if let Ok(target) = link.read_link()
        && target.file_name() == program.file_name()
        && target.file_name() != link.file_name()
    {
        return Ok(());
    }

    let refusal = Error::refused("another program has this name");
    let hint = "move it away, or choose another folder";
    Err(refusal.hint(hint).in_file(link))
}

/// The name is never without a link, as a build may be using the old one.
fn make_link(program: &Path, link: &Path) -> std::io::Result<()> {
    let _guard = CONTEXT.guard();
    let ((), new) = temporary::make_in(paths::folder_of(link), Sweep::Never, |path| {
        system::link(program, path)
    })?;
    new.persist(link).map_err(|failure| failure.error)
}

/// Prints the completions of `program` for a shell.
pub fn completions(mut program: Command, shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "fatbundle", &mut script);
    console::print_bytes(&script)?;
    Ok(Status::Done)
}

/// Writes a man page for `program` and for each of its commands to `folder`.
pub fn man_pages(program: Command, folder: &Path) -> Result<Status> {
    create(folder)?;
    let mut root = program.disable_help_subcommand(true);
    root.build();

    let mut outputs = Outputs::new(&CONTEXT);
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let page = clap_mangen::Man::new(command.clone());
        let path = folder.join(page.get_filename());
        if output::holds_something_else(&CONTEXT, &path, MAN_PAGE_MARK)? {
            let refusal = Error::refused("this file is no man page of fatbundle");
            let hint = "move it away, or choose another folder";
            return Err(refusal.hint(hint).in_file(&path));
        }

        let mut text = Vec::new();
        page.render(&mut text)
            .map_err(|error| Error::io("write the page", &error))?;
        outputs.stage(&path, text)?;
    }
    outputs.commit()?;
    Ok(Status::Done)
}

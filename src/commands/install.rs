//! What goes beside the program when it is installed: links, completions and man pages.

use std::fs;
use std::path::Path;

use clap::Command;
use fatbundle_bundler::output::Outputs;
use fatbundle_format::{Error, Name, Result};
use fatbundle_unbundler::io::{paths, system};

use crate::compat;
use crate::console::{self, Status};
use crate::process::CONTEXT;

fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|error| Error::io("create the folder", &error).in_file(folder))
}

pub fn links(folder: &Path) -> Result<Status> {
    let program =
        std::env::current_exe().map_err(|error| Error::io("find this program", &error))?;
    let links: Vec<_> = compat::linked_names()
        .map(|name| folder.join(format!("{name}{}", std::env::consts::EXE_SUFFIX)))
        .collect();
    let is_ours = |link: &Path| {
        paths::same_file(link, &program)
            || link
                .read_link()
                .is_ok_and(|target| target.file_name() == program.file_name())
    };
    if let Some(taken) = links
        .iter()
        .find(|link| link.symlink_metadata().is_ok() && !is_ours(link))
    {
        return Err(Error::refused("another program has this name")
            .hint("move it away, or choose another folder")
            .in_file(taken));
    }
    create(folder)?;
    for link in &links {
        let _ = fs::remove_file(link);
        system::link(&program, link)
            .map_err(|error| Error::io("create the link", &error).in_file(link))?;
    }
    console::print(&format!(
        "created {} links in {}\n",
        links.len(),
        Name::of_path(folder)
    ))
    .map(|()| Status::Done)
}

pub fn completions(mut program: Command, shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, "fatbundle", &mut script);
    console::print_bytes(&script).map(|()| Status::Done)
}

pub fn man_pages(program: Command, folder: &Path) -> Result<Status> {
    create(folder)?;
    let mut root = program.disable_help_subcommand(true);
    root.build();
    let mut outputs = Outputs::new(&CONTEXT);
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
        page.render(&mut text)
            .map_err(|error| Error::io("write the page", &error))?;
        outputs.stage(&folder.join(page.get_filename()), text)?;
    }
    outputs.commit().map(|()| Status::Done)
}

//! `fatbundle repair`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args};
use fatbundle_bundler::edit::Permissions;
use fatbundle_bundler::repair::{self, Destination, FileReport};
use fatbundle_format::{Name, Result};
use fatbundle_unbundler::gpus::parse_driver;

use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Put lost device code back, or make libraries fit for any linker
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle repair libscale.a --compiler icpx -o libscale.a\n  \
                  fatbundle repair libsolver.a libcore.a -o finished\n  \
                  fatbundle repair app --from good-app -o app"
)]
#[command(group = ArgGroup::new("result").required(true).multiple(true))]
pub struct Repair {
    /// Static libraries and objects to finish together, or programs, shared libraries, packages and folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A good binary, a manifest, the original objects or library, or a folder of them
    #[arg(long, value_name = "DONOR")]
    from: Vec<PathBuf>,
    /// The compiler for the device link, with its own flags [default: CUDACXX, HIPCXX or FATBUNDLE_CXX, else found on PATH]
    #[arg(long, value_name = "COMMAND")]
    compiler: Option<String>,
    /// A library or object that defines device functions which PATH calls, and stays as it is
    #[arg(long, value_name = "LIBRARY")]
    with: Vec<PathBuf>,
    /// Put a linked file's SYCL kernels into the file itself, with no library beside it
    #[arg(long)]
    embed: bool,
    /// Compile each CUDA module's own PTX for this GPU with ptxas, and add the cubin
    #[arg(long, value_name = "GPU")]
    add_target: Vec<String>,
    /// The CUDA driver that will be there, if the result may need a newer one than the input
    #[arg(long, value_name = "VERSION")]
    cuda_driver: Option<String>,
    /// Files of a folder or package to leave as they are
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Go on although a donor shows other source, a GPU gets only some modules, or a signature becomes void
    #[arg(long)]
    force: bool,
    /// Say what would be done, and stop
    #[arg(long, group = "result")]
    dry_run: bool,
    /// Write each result over its input
    #[arg(long, group = "result", conflicts_with = "output")]
    in_place: bool,
    /// The file or folder to write; it may be PATH. Several results keep their names in this folder
    #[arg(short, long, value_name = "OUT", group = "result")]
    output: Option<PathBuf>,
}

/// Runs the command.
pub fn run(arguments: Repair) -> Result<Status> {
    let dry_run = arguments.dry_run;
    let output = arguments.output.as_deref();
    let announce = if dry_run {
        print_planned_step
    } else if output.is_some_and(console::is_stream) {
        note_step
    } else {
        print_step
    };
    let driver = arguments.cuda_driver.as_deref();
    let options = repair::Repair {
        from: arguments.from,
        compiler: arguments.compiler,
        with: arguments.with,
        embed: arguments.embed,
        add_targets: arguments.add_target,
        excluded: arguments.exclude,
        permissions: Permissions {
            force: arguments.force,
            cuda_driver: driver.map(parse_driver).transpose()?,
        },
        announce: Some(announce),
        dry_run,
        context: CONTEXT.clone(),
    };
    let destination = match output {
        Some(path) => Destination::Named(path.into()),
        None => Destination::InPlace,
    };
    let report = options.run(&arguments.paths, &destination)?;

    console::warn(&report.warnings);
    let mut status = Status::Done;
    for file in &report.files {
        console::warn(&file.remaining);
        if !file.remaining.is_empty() {
            status = Status::Found;
        }
        tell_result(file, output, dry_run)?;
    }
    if !report.failures.is_empty() {
        for failure in &report.failures {
            console::report(failure);
        }
        console::note("that folder or package was not written; --exclude leaves a file as it is");
        return Ok(Status::Failed);
    }
    Ok(status)
}

// A reader that has left is noticed when the result is printed.
fn print_planned_step(step: &str) {
    let _ = console::print(&format!("would {step}\n"));
}

fn print_step(step: &str) {
    let _ = console::print(&format!("will {step}\n"));
}

/// The output is a stream, so the step must not get among its bytes.
fn note_step(step: &str) {
    console::note(format_args!("will {step}"));
}

fn tell_result(file: &FileReport, output: Option<&Path>, dry_run: bool) -> Result<()> {
    let input = &file.input;
    if dry_run {
        if file.is_changed {
            return Ok(());
        }
        return console::tell(None, format!("{input}: nothing to repair"));
    }

    let result = Name::of_path(&file.output);
    let line = if !file.remaining.is_empty() && file.is_changed {
        format!("{result}: repaired, but other faults remain")
    } else if !file.remaining.is_empty() {
        format!("{input}: nothing that can be repaired, but other faults remain")
    } else if file.needs_device_link && file.is_changed {
        format!("{result}: restored and verified, but not finished for a plain linker")
    } else if file.needs_device_link {
        format!("{result}: nothing to put back, but not finished for a plain linker")
    } else if file.is_changed {
        format!("{result}: repaired and verified")
    } else {
        format!("{input}: nothing to repair")
    };
    console::tell(output, line)
}

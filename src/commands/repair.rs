//! `fatbundle repair`.

use std::path::PathBuf;

use clap::Args;
use fatbundle_format::{Name, Result};

use crate::console::{self, Status};
use crate::process::CONTEXT;

/// Put lost device code back, or make a library fit for any linker
#[derive(Args)]
#[command(
    after_help = "Examples:\n  fatbundle repair libscale.a --compiler icpx -o libscale.a\n  fatbundle \
                            repair app --from good-app -o app"
)]
pub struct Repair {
    /// A static library, object, program or shared library
    file: PathBuf,
    /// A good binary, a manifest, the original objects or library, or a folder of them
    #[arg(long, value_name = "DONOR")]
    from: Vec<PathBuf>,
    /// The compiler for the device link, with its own flags [default: CUDACXX, HIPCXX or FATBUNDLE_CXX, else found on PATH]
    #[arg(long, value_name = "COMMAND")]
    compiler: Option<String>,
    /// A library or object that defines device functions which FILE calls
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
    /// Remove a signature that a change to the file's own device code voids
    #[arg(long)]
    force: bool,
    /// Say what would be done, and stop
    #[arg(long)]
    dry_run: bool,
    /// The file to write; it may be FILE
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run")]
    output: Option<PathBuf>,
}

pub fn run(arguments: Repair) -> Result<Status> {
    let output = arguments.output.as_ref().unwrap_or(&arguments.file);
    let beside = Some(output.as_path()).filter(|_| !arguments.dry_run);
    if arguments.add_target.is_empty()
        && super::split::join(&arguments.file, &arguments.from, beside, arguments.force)?
    {
        return Ok(Status::Done);
    }
    let say = |line: String| console::tell(beside, line);
    let announce: fn(&str) = if arguments.dry_run {
        |step| _ = console::print(&format!("would {step}\n"))
    } else if console::is_stream(output) {
        |step| console::note(format_args!("will {step}"))
    } else {
        |step| _ = console::print(&format!("will {step}\n"))
    };
    let repair = fatbundle_bundler::Repair {
        from: arguments.from,
        compiler: arguments.compiler,
        with: arguments.with,
        embed: arguments.embed,
        add_targets: arguments.add_target,
        force: arguments.force,
        cuda_driver: arguments.cuda_driver,
        announce: Some(announce),
        dry_run: arguments.dry_run,
        context: CONTEXT.clone(),
    };
    let report = repair.write(&arguments.file, output)?;
    console::warn(&report.warnings);
    if !report.remaining.is_empty() {
        console::warn(&report.remaining);
        say(format!(
            "{}: its companion {} rebuilt, but other faults remain",
            Name::of_path(output),
            if arguments.dry_run { "would be" } else { "is" }
        ))?;
        return Ok(Status::Found);
    }
    match (report.steps.is_empty(), arguments.dry_run) {
        (is_unchanged, false) if report.needs_device_link => {
            let done = if is_unchanged {
                "nothing to put back"
            } else {
                "restored and verified"
            };
            say(format!(
                "{}: {done}, but not finished for a plain linker",
                Name::of_path(output)
            ))?;
        }
        (true, _) => say(format!(
            "{}: nothing to repair",
            Name::of_path(&arguments.file)
        ))?,
        (false, false) => say(format!("{}: repaired and verified", Name::of_path(output)))?,
        (false, true) => {}
    }
    Ok(Status::Done)
}

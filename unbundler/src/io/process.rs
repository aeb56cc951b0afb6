//! Starts other programs. No other code does.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use fatbundle_format::{Error, Name, Result};

use crate::Context;

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// How much of a program's standard error is kept.
const MOST_MESSAGE_BYTES: u64 = 64 << 10;

/// What a program that has ended left behind.
pub struct Ended {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub output: Vec<u8>,
    /// The start of its standard error.
    pub messages: Vec<u8>,
}

/// Runs `command` to its end, with no input. Cancelling the job ends it and its children.
pub fn run(context: &Context, command: &mut Command) -> Result<Ended> {
    let _span = tracing::info_span!("run", ?command).entered();
    let _guard = context.guard();

    let output = tempfile::tempfile().map_err(no_file)?;
    let messages = tempfile::tempfile().map_err(no_file)?;
    command.stdin(Stdio::null());
    command.stdout(output.try_clone().map_err(no_file)?);
    command.stderr(messages.try_clone().map_err(no_file)?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);

    let child = command.spawn().map_err(|error| {
        let program = Name::of_path(command.get_program());
        Error::io(&format!("start {program}"), &error)
    })?;
    Ok(Ended {
        status: wait(context, child)?,
        output: read_back(output, u64::MAX)?,
        messages: read_back(messages, MOST_MESSAGE_BYTES)?,
    })
}

fn no_file(error: std::io::Error) -> Error {
    Error::io("use a temporary file", &error)
}

fn read_back(mut file: File, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind().map_err(no_file)?;
    file.take(most).read_to_end(&mut bytes).map_err(no_file)?;
    Ok(bytes)
}

fn wait(context: &Context, mut child: Child) -> Result<ExitStatus> {
    let mut pause = FIRST_PAUSE;
    loop {
        if let Err(cancelled) = context.check() {
            kill(child);
            return Err(cancelled);
        }
        match child.try_wait() {
            Ok(Some(status)) => return Ok(status),
            Ok(None) => std::thread::sleep(pause),
            Err(error) => return Err(Error::io("wait for the program", &error)),
        }
        pause = LONGEST_PAUSE.min(pause + pause / 8);
    }
}

/// A program that has just ended by itself cannot be killed, which is no fault.
fn kill(mut child: Child) {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let _ = child.kill();
    let _ = child.wait();
}

//! Times whole processes in turn, with a warm cache and with the outputs removed between runs.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xtask::toolchain_shell;

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 101;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub struct Measured {
    pub milliseconds: f64,
    pub peak_mib: f64,
    pub output_bytes: u64,
}

/// A command with its words expanded, so that no shell is timed.
pub struct Contender<'a> {
    folder: &'a Path,
    words: Vec<OsString>,
}

fn shell(folder: &Path, script: &str) -> Command {
    let mut bash = toolchain_shell(folder, script);
    bash.env("FATBUNDLE", super::program());
    bash
}

impl<'a> Contender<'a> {
    pub fn new(folder: &'a Path, command: &str) -> Result<Self> {
        let script = folder.join("words.sh");
        fs::write(&script, format!("printf '%s\\0' {command}"))?;
        let words = String::from_utf8(shell(folder, ". ./words.sh").output()?.stdout)?;
        Ok(Self { folder, words: words.split_terminator('\0').map(OsString::from).collect() })
    }

    fn run(&self, prefix: &[&str]) -> Result<Duration> {
        let out = self.folder.join("out");
        fs::remove_dir_all(&out).unwrap_or_default();
        fs::create_dir(&out)?;
        let words: Vec<OsString> = prefix.iter().map(OsString::from).chain(self.words.iter().cloned()).collect();
        let mut command = Command::new(words.first().context("an empty command")?);
        command.args(&words[1..]).current_dir(self.folder).stdout(File::create(self.folder.join("stdout"))?);
        let start = Instant::now();
        let status = command.status()?;
        let elapsed = start.elapsed();
        ensure!(status.success(), "{:?} ended with {status}", &words[..words.len().min(8)]);
        Ok(elapsed)
    }

    /// The first run warms the cache, is checked, and gives the memory and the size of the output.
    fn first_run(&self, check: &str) -> Result<Measured> {
        self.run(&["time", "--format=%M", "--output=peak"])?;
        let output_bytes =
            fs::read_dir(self.folder.join("out"))?.map(|entry| Ok(entry?.metadata()?.len())).sum::<Result<u64>>()?;
        xtask::run(&mut shell(self.folder, check))
            .with_context(|| format!("the output of {:?} is wrong", self.words[0]))?;
        let peak_mib = fs::read_to_string(self.folder.join("peak"))?.trim().parse::<f64>()? / 1024.0;
        Ok(Measured { milliseconds: 0.0, peak_mib, output_bytes })
    }
}

/// The median time of each contender, which is paired with the check of its output.
pub fn race(contenders: &[(Contender, &str)]) -> Result<Vec<Measured>> {
    let mut results =
        contenders.iter().map(|(contender, check)| contender.first_run(check)).collect::<Result<Vec<_>>>()?;
    let (mut times, start) = (vec![Vec::new(); contenders.len()], Instant::now());
    while times[0].len() < FEWEST_ROUNDS || (times[0].len() < MOST_ROUNDS && start.elapsed() < TIME_FOR_ROUNDS) {
        for ((contender, _), times) in contenders.iter().zip(&mut times) {
            times.push(contender.run(&[])?);
        }
    }
    for (result, times) in results.iter_mut().zip(&mut times) {
        times.sort();
        result.milliseconds = times[times.len() / 2].as_secs_f64() * 1000.0;
    }
    Ok(results)
}

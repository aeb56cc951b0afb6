//! Times whole processes in turn, with a warm cache and with the outputs removed between runs.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::case::Run;
use super::workloads::Folder;

const MOST_ROUNDS: usize = 101;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(2);
/// Beside this, loading a program for the first time and watching its memory cost nothing.
const LONG: Duration = Duration::from_secs(2);
/// A peer that is this far behind another, in both ways, will not be the fastest.
const FAR_BEHIND: (f64, Duration) = (1.25, Duration::from_millis(400));

/// A command with its words expanded, so that no shell is timed, and what was measured of it.
pub struct Contender<'a> {
    folder: &'a Folder,
    words: Vec<String>,
    first: Duration,
    times: Vec<Duration>,
    pub peak_mib: f64,
    pub output_bytes: u64,
}

impl<'a> Contender<'a> {
    /// Does the first run, which warms the cache, is checked, and gives the memory and the size of the output.
    pub fn checked(folder: &'a Folder, run: &Run) -> Result<Self> {
        folder.write("words.sh", format!("printf '%s\\0' {}", run.command))?;
        let words = String::from_utf8(folder.shell(". ./words.sh").output()?.stdout)?;
        let words = Vec::from_iter(words.split_terminator('\0').map(String::from));
        let first = time(
            folder,
            &[
                &["time", "--format=%M", "--output=peak"].map(String::from)[..],
                &words,
            ]
            .concat(),
        )?;
        let sizes =
            fs::read_dir(folder.path().join("out"))?.map(|entry| Ok(entry?.metadata()?.len()));
        let output_bytes = sizes.sum::<Result<u64>>()?;
        folder
            .run(&run.check)
            .with_context(|| format!("the output of {} is wrong", words[0]))?;
        let peak_mib = String::from_utf8(folder.read("peak")?)?
            .trim()
            .parse::<f64>()?
            / 1024.0;
        Ok(Self {
            folder,
            words,
            first,
            times: Vec::from_iter((first > LONG).then_some(first)),
            peak_mib,
            output_bytes,
        })
    }

    pub fn is_far_behind(&self, other: &Self) -> bool {
        self.first
            > other
                .first
                .mul_f64(FAR_BEHIND.0)
                .max(other.first + FAR_BEHIND.1)
    }

    fn fewest_runs(&self) -> usize {
        match self.first.as_secs() {
            0 => 5,
            1..8 => 3,
            _ => 1,
        }
    }

    /// The median.
    pub fn milliseconds(&self) -> f64 {
        let mut times = self.times.clone();
        times.sort();
        times
            .get(times.len() / 2)
            .unwrap_or(&self.first)
            .as_secs_f64()
            * 1000.0
    }
}

fn time(folder: &Folder, words: &[String]) -> Result<Duration> {
    let out = folder.path().join("out");
    fs::remove_dir_all(&out).unwrap_or_default();
    fs::create_dir(&out)?;
    let mut command = Command::new(words.first().context("an empty command")?);
    command
        .args(&words[1..])
        .current_dir(folder.path())
        .stdout(File::create(folder.path().join("stdout"))?);
    // Cargo sets this, and the loader would search its folders for every library of every program.
    command.env_remove("LD_LIBRARY_PATH");
    let start = Instant::now();
    let status = command.status()?;
    let elapsed = start.elapsed();
    ensure!(
        status.success(),
        "`{}` ended with {status}",
        words[..words.len().min(10)].join(" ")
    );
    Ok(elapsed)
}

pub fn race(mut contenders: Vec<&mut Contender>) -> Result<()> {
    let start = Instant::now();
    for _ in 0..MOST_ROUNDS {
        if start.elapsed() > TIME_FOR_ROUNDS {
            contenders.retain(|contender| contender.times.len() < contender.fewest_runs());
        }
        for contender in contenders
            .iter_mut()
            .filter(|contender| contender.fewest_runs() > 1)
        {
            contender
                .times
                .push(time(contender.folder, &contender.words)?);
        }
    }
    Ok(())
}

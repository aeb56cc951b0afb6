//! Times whole processes in turn, with a warm cache and with the outputs removed between runs.

use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::case::Run;
use super::workloads::Folder;

const MOST_ROUNDS: usize = 101;
const TIME_FOR_ROUNDS: Duration = Duration::from_secs(2);

/// The order within each round is drawn from this, so that it is the same in every sitting.
const ORDER_SEED: u64 = 1;

/// Two builds are compared in at least so many rounds.
const FEWEST_DUELS: usize = 7;

/// Beside this, loading a program for the first time and watching its memory cost nothing.
const LONG: Duration = Duration::from_secs(2);

/// A peer that is behind another by both this factor and this time will not be the fastest.
const FAR_BEHIND_FACTOR: f64 = 1.25;
const FAR_BEHIND_TIME: Duration = Duration::from_millis(400);

/// With these words before it, a command leaves its peak memory in the file `peak`, in KiB.
const WATCH_MEMORY: [&str; 3] = ["time", "--format=%M", "--output=peak"];

/// A message names a command by so many of its words.
const WORDS_SHOWN: usize = 10;

/// A command, and what was measured of it.
pub struct Contender<'a> {
    folder: &'a Folder,
    /// The words are expanded beforehand, so that no shell is timed.
    words: Vec<String>,
    first: Duration,
    times: Vec<Duration>,
    /// The most memory that the first run had.
    pub peak_mib: f64,
    /// The size of the files that the first run wrote.
    pub output_bytes: u64,
}

impl<'a> Contender<'a> {
    /// Does the first run, which warms the cache, is checked, and gives the memory and the size of
    /// the output.
    pub fn checked(folder: &'a Folder, run: &Run) -> Result<Self> {
        let words = expand(folder, &run.command)?;
        reload(folder, words.first().context("an empty command")?)?;
        let mut watched: Vec<String> = WATCH_MEMORY.into_iter().map(String::from).collect();
        watched.extend_from_slice(&words);
        let first = time(folder, &watched)?;

        let mut output_bytes = 0;
        for entry in fs::read_dir(folder.path().join("out"))? {
            output_bytes += entry?.metadata()?.len();
        }
        folder
            .run(&run.check)
            .with_context(|| format!("the output of {} is wrong", words[0]))?;
        let peak_kib: f64 = String::from_utf8(folder.read("peak")?)?.trim().parse()?;

        let mut times = Vec::new();
        if first > LONG {
            times.push(first);
        }
        Ok(Self {
            folder,
            words,
            first,
            times,
            peak_mib: peak_kib / 1024.0,
            output_bytes,
        })
    }

    /// Returns whether the first run shows already that `other` is faster.
    pub fn is_far_behind(&self, other: &Self) -> bool {
        self.first > other.first.mul_f64(FAR_BEHIND_FACTOR)
            && self.first > other.first + FAR_BEHIND_TIME
    }

    fn fewest_runs(&self) -> usize {
        match self.first.as_secs() {
            0 => 5,
            1..8 => 3,
            _ => 1,
        }
    }

    /// Returns the median time, or that of the first run if there was no other.
    pub fn milliseconds(&self) -> f64 {
        let mut times = self.times.clone();
        times.sort();
        let median = times.get(times.len() / 2).unwrap_or(&self.first);
        median.as_secs_f64() * 1000.0
    }
}

/// Runs the `contenders` in turn, until the time is up and each has had its fewest runs.
pub fn race(mut contenders: Vec<&mut Contender>) -> Result<()> {
    contenders.retain(|contender| contender.fewest_runs() > 1);

    let start = Instant::now();
    let mut random = fastrand::Rng::with_seed(ORDER_SEED);
    for _ in 0..MOST_ROUNDS {
        if start.elapsed() > TIME_FOR_ROUNDS {
            contenders.retain(|contender| contender.times.len() < contender.fewest_runs());
        }
        // What ran just before decides what is in the caches.
        random.shuffle(&mut contenders);
        for contender in &mut contenders {
            let elapsed = time(contender.folder, &contender.words)?;
            contender.times.push(elapsed);
        }
    }
    Ok(())
}

/// Runs both in turn, each first in every other round. Returns how many times as long `other` took
/// as `own` in each round, from the least to the most.
pub fn duel(own: &Contender, other: &Contender) -> Result<Vec<f64>> {
    let seconds = |it: &Contender| time(it.folder, &it.words).map(|it| it.as_secs_f64());
    let start = Instant::now();
    let mut ratios = Vec::new();
    for round in 0..MOST_ROUNDS {
        if round >= FEWEST_DUELS && start.elapsed() > TIME_FOR_ROUNDS {
            break;
        }
        if round % 2 == 0 {
            let own_seconds = seconds(own)?;
            ratios.push(seconds(other)? / own_seconds);
        } else {
            let other_seconds = seconds(other)?;
            ratios.push(other_seconds / seconds(own)?);
        }
    }
    ratios.sort_by(f64::total_cmp);
    Ok(ratios)
}

/// Returns the words that Bash makes of `command`.
fn expand(folder: &Folder, command: &str) -> Result<Vec<String>> {
    folder.write("words.sh", format!("printf '%s\\0' {command}"))?;
    let printed = String::from_utf8(folder.shell(". ./words.sh").output()?.stdout)?;
    Ok(printed.split_terminator('\0').map(String::from).collect())
}

/// Reads `program` into the cache anew. How it got there was measured to change a start by 25%.
fn reload(folder: &Folder, program: &str) -> Result<()> {
    let script = r#"file=$(type -P "$PROGRAM")
        sync "$file"
        dd if="$file" iflag=nocache count=0 status=none
        cat "$file" > /dev/null"#;
    xtask::run(folder.shell(script).env("PROGRAM", program))
}

fn time(folder: &Folder, words: &[String]) -> Result<Duration> {
    let out = folder.path().join("out");
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir(&out)?;

    let (program, arguments) = words.split_first().context("an empty command")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(folder.path())
        .stdout(File::create(folder.path().join("stdout"))?)
        // Cargo sets this, and the loader would search its folders for every library.
        .env_remove("LD_LIBRARY_PATH");

    let start = Instant::now();
    let status = command.status()?;
    let elapsed = start.elapsed();

    let shown = words[..words.len().min(WORDS_SHOWN)].join(" ");
    ensure!(status.success(), "`{shown}` ended with {status}");
    Ok(elapsed)
}

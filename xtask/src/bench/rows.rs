//! Measures one row, and words it.

use anyhow::{Context, Result};

use super::case::{Case, Growth, Run};
use super::measure::{Contender, duel, race};
use super::workloads::Folder;

/// The first two lines of the table of cases.
pub const CASE_HEADING: &str = "\
| Case | ms | MiB | Fastest peer | ms | MiB | Floor, ms | Speed-up | Aim |
|---|--:|--:|---|--:|--:|--:|--:|--:|
";

/// The first two lines of the table of growths.
pub const GROWTH_HEADING: &str = "\
| Ten times the | Time | MiB before | MiB after |
|---|--:|--:|--:|
";

/// Ten times the input should take at most so many times as long.
const MOST_GROWTH: f64 = 12.0;

/// A compressed bundle should be at most so much larger than the fastest peer's.
const MOST_EXTRA_PERCENT: f64 = 3.0;

/// What was measured of a case.
pub struct Comparison {
    /// The cells behind the row's label.
    pub cells: Vec<String>,
    /// How many times faster than the best peer fatbundle was.
    pub ratio: f64,
}

struct Rival<'a> {
    name: &'static str,
    contender: Contender<'a>,
}

/// Measures `case` in `folder`. With `once`, each command runs only for its check.
pub fn compare(case: &Case, folder: &Folder, once: bool) -> Result<Comparison> {
    let mut ours = Contender::checked(folder, &case.ours)?;
    let mut rivals = rivals(case, folder)?;
    let mut floor = None;
    if let Some(command) = &case.floor {
        floor = Some(Contender::checked(folder, &Run::new(command, "true"))?);
    }

    if !once {
        let mut contenders = vec![&mut ours];
        contenders.extend(rivals.iter_mut().map(|rival| &mut rival.contender));
        contenders.extend(&mut floor);
        race(contenders)?;
        compare_with_earlier(folder, &case.ours, &ours)?;
    }

    rivals.sort_by(|a, b| {
        a.contender
            .milliseconds()
            .total_cmp(&b.contender.milliseconds())
    });
    let best = rivals.first().context("no peer")?;
    let ratio = best.contender.milliseconds() / ours.milliseconds();
    let mut speed_up = times(ratio) + verdict(ratio >= case.aim);
    if ratio < case.aim
        && let Some(floor) = &floor
    {
        let most = best.contender.milliseconds() / floor.milliseconds();
        speed_up += &format!(", the floor has {}", times(most));
    }
    if case.ours.command.contains(" -compress ") {
        speed_up += &extra_size(&ours, &best.contender);
    }

    let cells = vec![
        milliseconds(&ours),
        memory(&ours, Some(case.most_mib)),
        best.name.to_string(),
        milliseconds(&best.contender),
        memory(&best.contender, None),
        floor.as_ref().map(milliseconds).unwrap_or_default(),
        speed_up,
        format!("{}×", (case.aim * 100.0).round() / 100.0),
    ];
    Ok(Comparison { cells, ratio })
}

/// Measures `run` with the program that `EARLIER` names, if there is one and it can do the job.
///
/// This is no part of the table, which shows today's program alone.
fn compare_with_earlier(folder: &Folder, run: &Run, ours: &Contender) -> Result<()> {
    if std::env::var_os("EARLIER").is_none() {
        return Ok(());
    }
    let run = Run::new(run.command.replace("$FATBUNDLE", "$EARLIER"), &run.check);
    let Ok(earlier) = Contender::checked(folder, &run) else {
        eprintln!("$EARLIER cannot do the job of the next row.");
        return Ok(());
    };

    let ratios = duel(ours, &earlier)?;
    let quartile = |number: usize| times(ratios[ratios.len() * number / 4]);
    eprintln!(
        "The next row is {} as fast as with $EARLIER ({} to {} in half of {} rounds), which takes {} MiB.",
        quartile(2),
        quartile(1),
        quartile(3),
        ratios.len(),
        memory(&earlier, None)
    );
    Ok(())
}

/// Runs each peer once, and returns those that may be the fastest.
fn rivals<'a>(case: &Case, folder: &'a Folder) -> Result<Vec<Rival<'a>>> {
    let mut rivals: Vec<Rival> = Vec::new();
    for peer in &case.peers {
        let contender = Contender::checked(folder, &peer.run)?;
        rivals.retain(|rival| !rival.contender.is_far_behind(&contender));
        if !rivals
            .iter()
            .any(|rival| contender.is_far_behind(&rival.contender))
        {
            let name = peer.name;
            rivals.push(Rival { name, contender });
        }
    }
    Ok(rivals)
}

/// Measures `growth` in the folders of its two workloads, and returns the cells behind its label.
pub fn grow(growth: &Growth, folders: &[Folder], once: bool) -> Result<Vec<String>> {
    let mut base = Contender::checked(&folders[0], &growth.base.run)?;
    let mut tenfold = Contender::checked(&folders[1], &growth.tenfold.run)?;

    // One run shows the memory.
    let limits_time = growth.most_mib.is_none();
    if limits_time && !once {
        race(vec![&mut base, &mut tenfold])?;
    }
    if !once {
        compare_with_earlier(&folders[1], &growth.tenfold.run, &tenfold)?;
    }

    let ratio = tenfold.milliseconds() / base.milliseconds();
    let is_reached = !limits_time || ratio <= MOST_GROWTH;
    Ok(vec![
        format!("{ratio:.1}×{}", verdict(is_reached)),
        memory(&base, None),
        memory(&tenfold, growth.most_mib),
    ])
}

/// Returns `ratio` as a factor, such as `2.50×`.
pub fn times(ratio: f64) -> String {
    let decimals = if ratio < 10.0 { 2 } else { 1 };
    format!("{ratio:.decimals$}×")
}

fn verdict(is_reached: bool) -> &'static str {
    if is_reached { "" } else { " **missed**" }
}

fn milliseconds(contender: &Contender) -> String {
    format!("{:.1}", contender.milliseconds())
}

fn memory(contender: &Contender, most_mib: Option<u64>) -> String {
    let peak = contender.peak_mib;
    let is_reached = most_mib.is_none_or(|most| peak <= most as f64);
    format!("{peak:.0}{}", verdict(is_reached))
}

fn extra_size(ours: &Contender, peer: &Contender) -> String {
    let percent = (ours.output_bytes as f64 / peer.output_bytes as f64 - 1.0) * 100.0;
    format!(
        ", size {percent:+.1}%{}",
        verdict(percent <= MOST_EXTRA_PERCENT)
    )
}

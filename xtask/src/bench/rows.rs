//! Measures one row, and words it.

use anyhow::{Context, Result};

use super::case::{Case, Growth, Run};
use super::measure::{Contender, race};
use super::workloads::Folder;

pub const CASE_HEADING: &str = "| Case | ms | MiB | Fastest peer | ms | MiB | Floor, ms | Speed-up | Aim |\n|---|--:|--:|---|--:|--:|--:|--:|--:|\n";
pub const GROWTH_HEADING: &str =
    "| Ten times the | Time | MiB before | MiB after |\n|---|--:|--:|--:|\n";
const MOST_GROWTH: f64 = 12.0;
const MOST_EXTRA_PERCENT: f64 = 3.0;

fn verdict(reached: bool) -> &'static str {
    if reached { "" } else { " **missed**" }
}

fn memory(contender: &Contender, most_mib: Option<u64>) -> String {
    format!(
        "{:.0}{}",
        contender.peak_mib,
        verdict(most_mib.is_none_or(|most| contender.peak_mib <= most as f64))
    )
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", if ratio < 10.0 { 2 } else { 1 })
}

/// The cells behind the row's label, and the speed-up.
pub fn compare(case: &Case, folder: &Folder, once: bool) -> Result<(Vec<String>, f64)> {
    let (mut ours, mut peers) = (
        Contender::checked(folder, &case.ours)?,
        Vec::<(&str, Contender)>::new(),
    );
    for (name, run) in &case.peers {
        let new = Contender::checked(folder, run)?;
        peers.retain(|(_, peer)| !peer.is_far_behind(&new));
        if !peers.iter().any(|(_, peer)| new.is_far_behind(peer)) {
            peers.push((name, new));
        }
    }
    let mut floor = case
        .floor
        .as_ref()
        .map(|floor| Contender::checked(folder, &Run::new(floor, "true")))
        .transpose()?;
    if !once {
        race(
            [&mut ours]
                .into_iter()
                .chain(peers.iter_mut().map(|(_, peer)| peer))
                .chain(&mut floor)
                .collect(),
        )?;
    }
    let (name, best) = peers
        .iter()
        .min_by(|a, b| a.1.milliseconds().total_cmp(&b.1.milliseconds()))
        .context("no peer")?;
    let ratio = best.milliseconds() / ours.milliseconds();
    let mut speed_up = times(ratio) + verdict(ratio >= case.aim);
    if case.ours.command.contains(" -compress ") {
        let extra = (ours.output_bytes as f64 / best.output_bytes as f64 - 1.0) * 100.0;
        speed_up += &format!(
            ", size {extra:+.1}%{}",
            verdict(extra <= MOST_EXTRA_PERCENT)
        );
    }
    let time = |contender: &Contender| format!("{:.1}", contender.milliseconds());
    let cells = vec![
        time(&ours),
        memory(&ours, case.most_mib),
        name.to_string(),
        time(best),
        memory(best, None),
        floor.as_ref().map(time).unwrap_or_default(),
        speed_up,
        format!("{}×", (case.aim * 100.0).round() / 100.0),
    ];
    Ok((cells, ratio))
}

pub fn grow(growth: &Growth, folders: [&Folder; 2], once: bool) -> Result<Vec<String>> {
    let mut base = Contender::checked(folders[0], &growth.runs[0].1)?;
    let mut tenfold = Contender::checked(folders[1], &growth.runs[1].1)?;
    // One run shows the memory.
    if !once && growth.most_mib.is_none() {
        race(vec![&mut base, &mut tenfold])?;
    }
    let ratio = tenfold.milliseconds() / base.milliseconds();
    let time = format!(
        "{ratio:.1}×{}",
        verdict(growth.most_mib.is_some() || ratio <= MOST_GROWTH)
    );
    Ok(vec![
        time,
        memory(&base, None),
        memory(&tenfold, growth.most_mib),
    ])
}

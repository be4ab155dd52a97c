//! The program behind `cargo xtask simulate`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use simulation::{Case, Detail, explain, search};

/// Runs random jobs with random faults, and checks what the manual promises.
#[derive(Parser)]
#[command(bin_name = "cargo xtask simulate")]
struct Options {
    /// Play mirrors and repeated jobs on a source that keeps changing
    #[arg(long)]
    live: bool,
    /// Play live cases with --tables, while writers commit to Iceberg and Delta tables
    #[arg(long, conflicts_with = "live")]
    tables: bool,
    /// How many seeds to play [default: 10000, or with --seconds no limit]
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// The first seed to play
    #[arg(long, value_name = "S", default_value_t = 0)]
    from: u64,
    /// Stop after this many seconds
    #[arg(long, value_name = "T")]
    seconds: Option<u64>,
    /// Play one seed, and print its case
    #[arg(long, value_name = "S", conflicts_with_all = ["seeds", "from", "seconds"])]
    seed: Option<u64>,
    /// Shrink and print a case for this many broken promises
    #[arg(long, value_name = "N", default_value_t = 3)]
    cases: usize,
    /// With --seed, print a case that fails without shrinking it
    #[arg(long, requires = "seed")]
    whole: bool,
    /// Print every store call and the console too
    #[arg(long)]
    calls: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let detail = if options.calls { Detail::Calls } else { Detail::Story };
    let draw = match (options.live, options.tables) {
        (true, _) => Case::draw_live,
        (_, true) => Case::draw_tables,
        _ => Case::draw,
    };
    if let Some(seed) = options.seed {
        let (text, has_failed) = explain(draw, seed, detail, !options.whole);
        print!("{text}");
        return ExitCode::from(u8::from(has_failed));
    }

    let count = options.seeds.unwrap_or(if options.seconds.is_some() { u64::MAX } else { 10_000 });
    let (time, started) = (options.seconds.map_or(Duration::MAX, Duration::from_secs), Instant::now());
    let findings = search(draw, options.from..options.from.saturating_add(count), time);
    let seconds = started.elapsed().as_secs_f64();
    let mut failures: Vec<_> = findings.failures.iter().collect();
    failures.sort_by_key(|(_, seeds)| seeds[0]);
    for (_, seeds) in failures.iter().take(options.cases) {
        println!("{}", explain(draw, seeds[0], detail, true).0);
    }
    for (kind, seeds) in &failures {
        println!("{:6} times: {kind}  (seeds {:?})", seeds.len(), &seeds[..seeds.len().min(5)]);
    }
    let failed: usize = failures.iter().map(|(_, seeds)| seeds.len()).sum();
    println!("{} seeds from {} in {seconds:.0} s, of which {failed} failed", findings.seeds_played, options.from);
    ExitCode::from(u8::from(failed > 0))
}

//! The results, as a Markdown table.

use std::time::Duration;

pub fn heading() {
    println!("| Figure | Measured | Floor | Target | Measured ÷ target |\n|---|---|---|---|---|");
}

/// A figure whose target is a fixed amount.
pub fn amount(name: &str, value: f64, target: f64, unit: &str) {
    println!("| {name} | {value:.2} {unit} | | {target} {unit} | {:.2} |", value / target);
}

/// Times whose median may be `target` milliseconds, beside what they cannot go below.
pub fn within(name: &str, times: &[Duration], floors: &[Duration], target: f64) {
    let [time, floor] = [times, floors].map(|it| percentile_ms(it, 50));
    println!("| {name}, median | {time:.1} ms | {floor:.1} ms | {target} ms | {:.2} |", time / target);
    let [time, floor] = [times, floors].map(|it| percentile_ms(it, 99));
    println!("| {name}, p99 | {time:.1} ms | {floor:.1} ms | | |");
}

/// Times whose median may be `factor` times their floor's.
pub fn beside_floor(name: &str, times: &[Duration], floors: &[Duration], factor: f64) {
    for (label, percent) in [("median", 50), ("p99", 99)] {
        let (time, floor) = (percentile_ms(times, percent), percentile_ms(floors, percent));
        let ratio = time / floor;
        let verdict = match percent {
            50 => format!("{factor} × floor | {:.2}", ratio / factor),
            _ => "|".into(),
        };
        println!("| {name}, {label} | {time:.1} ms ({ratio:.2} × floor) | {floor:.1} ms | {verdict} |");
    }
}

/// By nearest rank, so the p99 of fewer than 100 samples is the slowest.
pub fn percentile_ms(times: &[Duration], percent: usize) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[(sorted.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
}

pub fn machine() {
    let cores = std::thread::available_parallelism().unwrap();
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    println!("\n{cores} cores, load average {}", load.split(' ').next().unwrap_or_default());
    if cfg!(debug_assertions) {
        println!("The floors and stand-ins were not optimized, so the ratios mean little.");
    }
}

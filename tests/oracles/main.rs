//! Wherever we stand in for Beeline or Oozie, both sides get the same generated input, and must give the same result.

mod beeline;
mod coordinators;
mod imports;
mod upstream;
mod workflows;

use rand::{RngExt, rngs::StdRng};

fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

/// `ORACLE_SEED` tries other inputs than the usual ones.
fn random() -> StdRng {
    rand::SeedableRng::seed_from_u64(std::env::var("ORACLE_SEED").map_or(25, |seed| seed.parse().unwrap()))
}

#[track_caller]
fn assert_none(differences: &[String]) {
    let first = differences[..differences.len().min(8)].join("\n\n");
    assert!(differences.is_empty(), "{} differences, the first of which are:\n{first}", differences.len());
}

//! The DAGs in examples/, and what they must produce.

use std::{
    collections::{BTreeMap, BTreeSet, BinaryHeap},
    fs,
    path::Path,
    process::Command,
};

use super::{counts_in, lines_in, project, run};

pub const NAMES: [&str; 7] =
    ["wordcount", "ordered-wordcount", "hash-join", "sort-merge-join", "union", "cartesian-product", "vertex-manager"];

pub fn file(name: &str) -> String {
    project(&format!("examples/{name}.yaml")).to_str().unwrap().to_owned()
}

pub fn copy_data(to: &Path) {
    let folders = ["input", "animals", "pets", "colours", "stop-words", "days", "lib"];
    run(Command::new("cp").current_dir(project("examples")).arg("-r").args(folders).arg(to));
}

pub fn check(data: &Path) {
    let count = |folders: &[&str]| {
        let mut counts = BTreeMap::<String, u64>::new();
        for file in folders.iter().flat_map(|folder| fs::read_dir(data.join(folder)).unwrap()) {
            let text = fs::read_to_string(file.unwrap().path()).unwrap();
            text.split_whitespace().for_each(|word| *counts.entry(word.to_owned()).or_default() += 1);
        }
        counts
    };
    let out = |name: &str| data.join("out").join(name);
    let sorted = |name: &str| BinaryHeap::from(lines_in(&out(name))).into_sorted_vec();

    assert_eq!(counts_in(&data.join("counts")), count(&["input"]));
    assert_eq!(counts_in(&out("ordered-wordcount")), count(&["input"]));
    assert!(
        lines_in(&out("ordered-wordcount")).is_sorted_by_key(|line| line
            .split_once('\t')
            .unwrap()
            .1
            .parse::<u64>()
            .unwrap())
    );
    assert_eq!(sorted("hash-join"), ["carp", "cat", "dog"]);
    assert_eq!(sorted("sort-merge-join"), ["carp", "cat", "dog"]);
    assert_eq!(counts_in(&out("union")), count(&["animals", "pets"]));
    let pairs = ["carp", "cat", "dog"].map(|pet| ["black", "brown", "white"].map(|colour| format!("{pet}\t{colour}")));
    assert_eq!(sorted("cartesian-product"), pairs.concat());
    let stop_words: BTreeSet<String> = count(&["stop-words"]).into_keys().collect();
    let mut expected = count(&["input", "animals"]);
    expected.retain(|word, _| !stop_words.contains(word));
    assert_eq!(counts_in(&out("vertex-manager")), expected);
}

//! MapReduce jobs give the same files here as on Hadoop's own local runner.

use std::{fs, process::Command};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::{
    mapreduce::client,
    space::Space,
    support::{assert_has, attempt, lines_in, names_in, project, run, write},
};

const SIDES: [&str; 2] = ["local", "yarn"];

/// Two files of lines such as `bca 17`, two of pairs of numbers, and what jobs have in their distributed cache.
fn prepare() -> Space {
    let (space, mut random) = (Space::new(), StdRng::seed_from_u64(24));
    space.template(json!({"workers": {"max": 1}}));
    for file in ["a", "b"] {
        let mut line = || {
            let name = String::from_iter((0..3).map(|_| random.random_range('a'..'e')));
            format!("{name} {}\n", random.random_range(0..500))
        };
        write(space.join("input").join(file), String::from_iter((0..3000).map(|_| line())));
        let pairs = (0..3000).map(|_| format!("{} {}\n", random.random_range(-50..50), random.random_range(0..9999)));
        write(space.join("pairs").join(file), String::from_iter(pairs));
    }
    fs::create_dir(space.join("empty")).unwrap();
    write(space.join("cached.txt"), "from a file\n");
    write(space.join("packed/word"), "from an archive\n");
    run(Command::new("jar").args(["cf", "../cached.zip", "word"]).current_dir(space.join("packed")));
    space.open_to_all();
    space
}

/// Runs a program on both sides, with that side's folder in place of `OUT`. Returns what each has printed.
#[track_caller]
fn on_both(space: &Space, command: &str) -> [Result<String, String>; 2] {
    SIDES.map(|side| {
        let command = command.replace("OUT", &format!("/data/{side}"));
        let (class, arguments) = command.split_once(' ').unwrap();
        let settings = json!({"mapreduce.framework.name": side, "mapreduce.client.completion.pollinterval": "100", "mapreduce.client.progressmonitor.pollinterval": "100"});
        attempt(client(space, settings, class).args(arguments.split(' ')))
    })
}

#[track_caller]
fn succeeds_on_both(space: &Space, command: &str) -> [String; 2] {
    on_both(space, command).map(|result| result.unwrap_or_else(|output| panic!("{command}:\n{output}")))
}

#[track_caller]
fn assert_same_files(space: &Space) {
    run(Command::new("diff").args(["-r", "-x", ".*"]).args(SIDES).current_dir(&space.path));
}

#[test]
fn side_files_joins_secondary_sorts_chains_and_streaming_in_both_apis() {
    let space = prepare();
    succeeds_on_both(&space, "fixtures.AllJobs /data/input OUT");
    write(space.join("swap.sh"), "#!/bin/sh\nawk -v OFS='\\t' '{print $2, $1, ENVIRON[\"mapreduce_task_ismap\"]}'\n");
    run(Command::new("chmod").arg("a+rx").arg(space.join("swap.sh")));
    let streaming = "org.apache.hadoop.streaming.HadoopStreaming -files /data/swap.sh -Dmapreduce.job.maps=1 \
        -Dstream.num.map.output.key.fields=2 -Dmapreduce.partition.keycomparator.options=-k1,1nr\t-k2,2 \
        -Dmapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
        -input /data/input -output OUT/streamed -mapper swap.sh -reducer uniq -numReduceTasks 2";
    succeeds_on_both(&space, streaming);
    assert_same_files(&space);

    // Two sides that had both lost their side files would be equal too.
    let sorted = names_in(space.join("yarn/new-sort")).join(" ");
    assert_has(sorted, &["last-r-00000", "letter=a", "part-r-00001", "read-a", "read-b"]);
    assert_has(names_in(space.join("yarn/old-sort")).join(" "), &["first-r-00001"]);
    assert_eq!(lines_in(&space.join("yarn/old-sort")).len(), 64, "one line for each name");
    assert!(lines_in(&space.join("yarn/streamed"))[0].starts_with("49"));
}

fn with_hadoops_jars() -> Space {
    let space = prepare();
    let jars = project("tests/stock/target/jobs");
    let wanted = ["hadoop-mapreduce-examples", "hadoop-mapreduce-client-jobclient", "junit"];
    for name in names_in(&jars).iter().filter(|name| wanted.iter().any(|start| name.starts_with(start))) {
        write(space.join("extra").join(name), fs::read(jars.join(name)).unwrap());
    }
    space
}

#[test]
#[ignore = "slow: runs Hadoop's examples twice"]
fn hadoops_examples_that_count() {
    let space = with_hadoops_jars();
    for example in [
        "wordcount /data/input OUT/wordcount",
        "multifilewc /data/input OUT/multifilewc",
        "wordmean /data/input OUT/wordmean",
        "wordmedian /data/input OUT/wordmedian",
        "wordstandarddeviation /data/input OUT/deviation",
        "aggregatewordcount /data/input OUT/aggregate 2 textinputformat",
        "aggregatewordhist /data/input OUT/histogram 1 textinputformat",
        "grep /data/input OUT/grep ab[a-d].4",
        "bbp 1 40 2 OUT/bbp",
    ] {
        succeeds_on_both(&space, &format!("org.apache.hadoop.examples.ExampleDriver {example}"));
    }
    let estimates = succeeds_on_both(&space, "org.apache.hadoop.examples.ExampleDriver pi 2 1000");
    let [local, ours] = estimates.map(|printed| printed.lines().last().unwrap().to_owned());
    assert!(local == ours && ours.contains("3.1"), "{local} {ours}");
    // The first has the time that it took, and the second lists equal counts in no fixed order.
    for side in SIDES {
        fs::remove_file(space.join(side).join("bbp/pi.txt")).unwrap();
        let mut found = lines_in(&space.join(side).join("grep"));
        found.sort();
        write(space.join(side).join("grep/part-r-00000"), found.join("\n"));
    }
    assert_same_files(&space);
}

#[test]
#[ignore = "slow: runs Hadoop's examples twice"]
fn hadoops_examples_that_sort() {
    let space = with_hadoops_jars();
    let text = "-inFormat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat \
        -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat \
        -outKey org.apache.hadoop.io.Text -outValue org.apache.hadoop.io.Text";
    for example in [
        "secondarysort /data/pairs OUT/secondarysort",
        "teragen -Dmapreduce.job.maps=1 50000 OUT/teragen",
        "terasort -Dmapreduce.job.reduces=3 OUT/teragen OUT/terasort",
        "teravalidate OUT/terasort OUT/teravalidate",
        &format!("sort -r 1 {text} /data/input/a OUT/a"),
        &format!("sort -r 1 {text} /data/input/b OUT/b"),
        &format!("join -r 1 {} OUT/a OUT/b OUT/join", text.split(" -outValue").next().unwrap()),
        "pentomino OUT/pentomino -depth 0 -height 3 -width 30",
    ] {
        succeeds_on_both(&space, &format!("org.apache.hadoop.examples.ExampleDriver {example}"));
    }
    assert_has(lines_in(&space.join("yarn/teravalidate")).concat(), &["checksum"]);
    assert!(!lines_in(&space.join("yarn/join")).is_empty());
    // Its solutions share their keys, so they come in the order in which the maps were fetched.
    for side in SIDES {
        let mut rows = lines_in(&space.join(side).join("pentomino"));
        rows.sort();
        write(space.join(side).join("pentomino/part-r-00000"), rows.join("\n"));
    }
    assert_same_files(&space);
}

/// Their rows are random, so both sides sort the same ones. Some of these jobs only succeed or fail.
#[test]
#[ignore = "slow: runs the jobs of Hadoop's tests twice"]
fn the_jobs_of_hadoops_tests() {
    let space = with_hadoops_jars();
    let small = "-Dmapreduce.randomwriter.totalbytes=2000000 -Dmapreduce.randomwriter.bytespermap=1000000";
    let dfsio = "fs.TestDFSIO -Dtest.build.data=/data/io -libjars /data/extra/junit-4.13.2.jar";
    for program in [
        &format!("examples.ExampleDriver randomwriter {small} OUT-random"),
        "examples.ExampleDriver sort -r 2 -outFormat org.apache.hadoop.mapreduce.lib.output.TextOutputFormat \
         /data/yarn-random OUT/sorted",
        "mapreduce.SleepJob -m 2 -r 1 -mt 10 -rt 10",
        "mapreduce.LargeSorter -Dmapreduce.large-sorter.mbs-per-map=8 -Dmapreduce.large-sorter.map-tasks=2",
        "mapred.MRBench -baseDir /data/bench -maps 2 -inputLines 100",
        &format!("{dfsio} -write -nrFiles 2 -size 1MB -resFile /data/io.txt"),
        &format!("{dfsio} -read -nrFiles 2 -size 1MB -resFile /data/io.txt"),
        "mapred.GenericMRLoadGenerator -m 1 -r 2 -keepmap 50 -indir /data/input -outdir OUT/loadgen \
         -inFormat org.apache.hadoop.mapred.KeyValueTextInputFormat -outKey org.apache.hadoop.io.Text \
         -outValue org.apache.hadoop.io.Text -outFormat org.apache.hadoop.mapred.TextOutputFormat",
    ] {
        succeeds_on_both(&space, &format!("org.apache.hadoop.{program}"));
    }
    assert_same_files(&space);
    for stage in ["-failMappers", "-failReducers"] {
        let results = on_both(&space, &format!("org.apache.hadoop.mapreduce.FailJob {stage}"));
        assert!(results.iter().all(Result::is_err), "{results:?}");
        assert_has(results[1].as_ref().unwrap_err(), &["Intentional"]);
    }
}

//! Programs that were written for YARN: Hive, Pig, and Tez's own examples. `make compat` runs all of them.

use std::{collections::BTreeMap, fs, process::Command};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, text},
    support::{counts_in, java, lines_in, merged, names_in, project, run, seeded_text, site, until, write},
};

/// Writes two seeded tables, and returns the rows that the queries in tests/stock must give.
fn tables(space: &Space) -> Vec<String> {
    let mut random = StdRng::seed_from_u64(9);
    let regions: Vec<&str> = (0..50).map(|_| ["east", "north", "south", "west"][random.random_range(0..4)]).collect();
    // Some orders have no customer, so that a join has rows to drop.
    let mut orders: Vec<(u32, usize, char, u32)> = (0..2000)
        .map(|id| (id, random.random_range(0..55), random.random_range('a'..='e'), random.random_range(1..10_000)))
        .collect();
    write(
        space.join("tables/customers/0.csv"),
        String::from_iter(regions.iter().enumerate().map(|(id, region)| format!("{id},{region}\n"))),
    );
    for (i, half) in orders.chunks(1000).enumerate() {
        write(
            space.join(&format!("tables/orders/{i}.csv")),
            String::from_iter(half.iter().map(|(id, who, item, cents)| format!("{id},{who},{item},{cents}\n"))),
        );
    }
    run(Command::new("chown").args(["-R", "1000", "tables"]).current_dir(&space.path));
    orders.sort_by_key(|(id, _, _, cents)| (u32::MAX - cents, *id));
    let totals = |label: &str, key: &dyn Fn(usize, char, u32) -> Option<String>| {
        let mut groups = BTreeMap::<String, (u32, u32)>::new();
        for (key, cents) in orders.iter().filter_map(|&(_, who, item, cents)| Some((key(who, item, cents)?, cents))) {
            let (count, sum) = groups.entry(key).or_default();
            (*count, *sum) = (*count + 1, *sum + cents);
        }
        Vec::from_iter(groups.iter().map(|(key, (count, sum))| format!("{label}\t{key}\t{count}\t{sum}")))
    };
    let by_region = |who: usize, _, _| regions.get(who).map(|region| (*region).to_owned());
    [
        totals("group", &|_, item, _| Some(item.into())),
        totals("join", &by_region),
        totals("mapjoin", &by_region),
        orders[..5].iter().map(|(id, _, _, cents)| format!("order\t{id}\t{cents}")).collect(),
        totals("union", &|_, _, cents| {
            (!(1000..=9000).contains(&cents)).then(|| if cents > 9000 { "high" } else { "low" }.into())
        }),
        totals("stored", &|_, item, cents| (cents >= 5000).then(|| item.into())),
    ]
    .concat()
}

/// A client's own jar comes first, since it bundles the versions that it needs.
fn jars(client: &str, own: &str) -> String {
    let folder = project("tests/stock/target").join(client);
    format!("{0}/{own}:{0}/*", folder.display())
}

fn room_for_default_tasks() -> Value {
    json!({"workers": {"resources": {"memory": "1Gi"}}})
}

/// A space whose template has the native shuffle on or off, and keeps its logs for `assert_sorted_by`.
fn sorting_natively(is_native: bool) -> Space {
    let space = Space::new();
    let config = json!({"tez.operator.shuffle.native": (!is_native).then_some(false)});
    space.template(merged(room_for_default_tasks(), json!({"config": config, "logDirectory": "logs"})));
    space
}

#[track_caller]
fn assert_sorted_by(space: &Space, is_native: bool) {
    let edges = run(Command::new("grep").args(["-rh", "NativeEdges: Edge"]).arg(space.join("logs")));
    let expected = if is_native { "is native" } else { "since tez.operator.shuffle.native is false" };
    assert!(edges.lines().all(|line| line.contains(expected)), "{edges}");
}

fn dags_run(space: &Space) -> u64 {
    until("every application has ended", || {
        let sessions = space.list("tezsessions");
        let of_clients = sessions.iter().filter(|session| session["spec"]["client"].is_object());
        of_clients
            .map(|it| {
                it["status"]["endTime"].as_str().map(|_| it["status"]["clientDags"]["succeeded"].as_u64().unwrap_or(0))
            })
            .sum()
    })
}

#[test]
fn hive() {
    check_hive(&jars("hive", "hive-exec-4.1.0.jar"), &std::env::var("PATH").unwrap(), true);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn hive_with_tezs_own_sorter() {
    check_hive(&jars("hive", "hive-exec-4.1.0.jar"), &std::env::var("PATH").unwrap(), false);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn hive_4_2_on_java_21() {
    check_hive(&jars("hive-4.2", "hive-exec-4.2.0.jar"), crate::machine::dev("echo $JDK/bin:$PATH").trim(), true);
}

/// `path` decides which Java it runs on.
fn check_hive(jars: &str, path: &str, is_native: bool) {
    let space = sorting_natively(is_native);
    let expected = tables(&space);
    let mut compile = Command::new("javac");
    run(compile
        .env("PATH", path)
        .args(["-proc:none", "-Xlint:all,-path,-classfile", "-Werror", "-cp", jars, "-d"])
        .arg(space.join("classes"))
        .arg(project("tests/java/hive/RunSql.java")));
    let mut hive = space.client_jvm(&format!("{}:/data/classes:{jars}", project("tests/stock/hive").display()));
    let rows = run(hive
        .env("PATH", path)
        .args(["-Dwork=/data/.client", "-Ddata=file:///data/tables", "RunSql"])
        .arg(project("tests/stock/hive/queries.sql")));
    assert_eq!(Vec::from_iter(rows.lines()), expected);
    assert_eq!(dags_run(&space), 7);
    assert_sorted_by(&space, is_native);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn pig() {
    check_pig(true);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn pig_with_tezs_own_sorter() {
    check_pig(false);
}

fn check_pig(is_native: bool) {
    let space = sorting_natively(is_native);
    let expected = tables(&space);
    // Pig does not start without one.
    write(space.join("conf/core-site.xml"), "<configuration/>");
    let mut pig = space.client_jvm(&format!("/data/conf:{}", jars("pig", "pig-0.18.0.jar")));
    pig.args([
        "-Dpig.temp.dir=/data/tables/scratch",
        "org.apache.pig.Main",
        "-x",
        "tez",
        "-stop_on_failure",
        "-param",
        "data=file:///data/tables",
    ]);
    run(pig.arg(project("tests/stock/pig/queries.pig")));
    let outputs = names_in(space.join("tables/out")).into_iter().flat_map(|name| {
        let mut rows = lines_in(&space.join("tables/out").join(&name));
        rows.sort_by_key(|row| (!name.ends_with("order")).then(|| row.clone()));
        rows
    });
    assert_eq!(Vec::from_iter(outputs), expected);
    assert_eq!(dags_run(&space), 2);
    if !is_native {
        // Pig's keys have orders of their own, which keep most of its edges Tez's in any case.
        assert_sorted_by(&space, false);
    }
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn pig_as_an_oozie_action() {
    let space = Space::new();
    space.sleeping_session(room_for_default_tasks());
    write(space.join("words.txt"), "b\na\nb\n");
    write(
        space.join("count.pig"),
        "w = LOAD 'words.txt'; c = FOREACH (GROUP w BY $0) GENERATE group, COUNT(w); STORE c INTO '$out';",
    );
    let action = "<action name='first'><pig><script>count.pig</script><param>out=counts</param></pig><ok to='end'/><error to='fail'/></action>";
    let manifests = space.import("pig", action, &["--session", "s"]);
    run(std::process::Command::new("sh")
        .args(["-c", "cp $(echo \"$0\" | tr : ' ') \"$1\"", &jars("pig", "pig-0.18.0.jar")])
        .arg(space.join("lib")));
    space.plugin(&["run", &manifests]).unwrap();
    assert_eq!(lines_in(&space.join("counts")), ["a\t1", "b\t2"]);
}

/// Runs one of Tez's own programs, and returns all that it printed.
#[track_caller]
fn program(space: &Space, class_path: &str, driver: &str, arguments: &str) -> String {
    let mut command = space.client_jvm(&format!("/data/conf:{class_path}"));
    let output =
        command.arg(format!("org.apache.tez.{driver}.ExampleDriver")).args(arguments.split(' ')).output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{arguments}:\n{printed}");
    printed
}

fn example(space: &Space, arguments: &str) -> String {
    write(space.join("conf/core-site.xml"), site(&json!({"tez.task.resource.memory.mb": "500"})));
    program(space, java::runtime_jars().to_str().unwrap(), "examples", arguments)
}

#[test]
fn simplesessionexample() {
    let space = Space::new();
    space.template(room_for_default_tasks());
    let expected = [("one", 10), ("two", 11)].map(|(name, seed)| seeded_text(&space.join(name), seed));
    example(&space, "simplesessionexample /data/one,/data/two /data/out1,/data/out2 2");
    assert_eq!(["out1", "out2"].map(|name| counts_in(&space.join(name))), expected);
}

#[test]
fn orderedwordcount_from_a_client_pod_as_the_manual_shows() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 12);
    let [template, rights, pod] =
        ["template", "rights", "pod"].map(|name| project(&format!("examples/client/{name}.yaml")));
    space.kubectl(&["apply", "-f", template.to_str().unwrap(), "-f", rights.to_str().unwrap()]);
    let conf = space.join("conf");
    let write_conf = || {
        space.plugin(&[
            "client-config",
            conf.to_str().unwrap(),
            "--template",
            "clients",
            "--staging",
            "file:///data/staging",
        ])
    };
    write_conf().unwrap();
    assert!(write_conf().unwrap_err().contains("exists"));
    space.kubectl(&["create", "configmap", "tez-client", "--from-file", conf.to_str().unwrap()]);
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    write(space.join("pod.yaml"), fs::read_to_string(pod).unwrap().replace("tez-operator:0.2.0", text(&image)));
    space.kubectl(&["apply", "-f", space.join("pod.yaml").to_str().unwrap()]);
    let phase = until("the client has ended", || {
        Some(space.pod("first-client")["status"]["phase"].take()).filter(|it| it == "Succeeded" || it == "Failed")
    });
    assert_eq!((text(&phase), counts_in(&space.join("sorted-counts"))), ("Succeeded", expected));
    assert!(
        lines_in(&space.join("sorted-counts")).is_sorted_by_key(|line| line
            .split_once('\t')
            .unwrap()
            .1
            .parse::<u64>()
            .unwrap())
    );
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn the_joins_of_tez_examples() {
    let space = Space::new();
    space.template(room_for_default_tasks());
    example(&space, "joindatagen /data/large 400000 /data/small 100000 /data/expected 2");
    assert!(lines_in(&space.join("expected")).len() > 100);
    for join in ["hashjoin", "sortmergejoin"] {
        example(&space, &format!("{join} /data/large /data/small 2 /data/{join}"));
        assert!(
            example(&space, &format!("joinvalidate /data/expected /data/{join} 2")).contains("Validation successful")
        );
    }
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn tez_examples_give_the_same_rows_with_either_sorter() {
    let [ours, tezs] = [true, false].map(|is_native| {
        let space = sorting_natively(is_native);
        let expected = seeded_text(&space.join("input"), 14);
        example(&space, "orderedwordcount /data/input /data/counts 2");
        assert_eq!(counts_in(&space.join("counts")), expected);
        let numbers = |step: usize| String::from_iter((0..30_000).step_by(step).map(|it| format!("{it}\n")));
        [("twos", 2), ("threes", 3)].iter().for_each(|(name, step)| write(space.join(name).join("0"), numbers(*step)));
        example(&space, "sortmergejoin /data/twos /data/threes 2 /data/sixes");
        assert_sorted_by(&space, is_native);
        lines_in(&space.join("sixes"))
    });
    assert_eq!((ours.len(), ours), (5_000, tezs));
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn the_rest_of_tez_examples() {
    let space = Space::new();
    space.template(room_for_default_tasks());
    let expected = seeded_text(&space.join("input"), 13);
    example(&space, "wordcount /data/input /data/counts 2");
    assert_eq!(counts_in(&space.join("counts")), expected);
    [("left", "a b c"), ("right", "x y"), ("kept", "a c")]
        .iter()
        .for_each(|(name, words)| write(space.join(name).join("words"), words));
    example(&space, "cartesianproduct -partitioned /data/left /data/right /data/kept /data/pairs");
    assert_eq!(
        std::collections::BinaryHeap::from(lines_in(&space.join("pairs"))).into_sorted_vec(),
        ["a\tx", "a\ty", "c\tx", "c\ty"]
    );
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn programs_of_tez_tests() {
    let space = Space::new();
    space.template(json!({"workers": {"resources": {"memory": "2Gi"}}}));
    let jar = project("tests/stock/target/programs/tez-tests-0.10.5.jar");
    fs::copy(&jar, space.join("tez-tests.jar")).unwrap();
    // unionexample stages under /user, whatever it is told.
    let settings = json!({"fs.defaultFS": "viewfs:///", "fs.viewfs.mounttable.default.link./user": "file:///data/user", "tez.aux.uris": "file:///data/tez-tests.jar"});
    write(space.join("conf/core-site.xml"), site(&settings));
    let class_path = format!("/data/tez-tests.jar:{}", project("tests/stock/target/programs/*").display());
    let test = |arguments: &str| program(&space, &class_path, "mapreduce.examples", arguments);
    write(space.join("input/words"), "a b a");
    test("unionexample file:///data/input file:///data/union");
    assert_eq!(lines_in(&space.join("union")), ["Union\t2"]);
    test("mrrsleep -m 2 -ir 1 -irs 1 -r 1 -mt 1 -irt 1 -rt 1");
    test("broadcastloadgen 2 10000 2");
    assert_eq!(dags_run(&space), 3);
}

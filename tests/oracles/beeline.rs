//! An `sql` step sends the statements that Beeline 3.1.3 sends.

use std::fs;

use rand::{RngExt, rngs::StdRng};
use serde_json::Value;

use crate::{assert_none, pick, random, upstream};

const STATEMENTS: [&str; 18] = [
    "dfs -rm -r -f stage/*",
    "dfs -cp archive/*/*.csv stage",
    "ADD JAR /lib/*",
    "set pattern=logs/*/part",
    "SET hivevar:mark=`",
    "set end=*/",
    "select /*+ MAPJOIN(b) */ a\n  from t /* the\n table */ join b",
    "select 'a;b', \"c;d\", 'it\\'s; so', \"--\", '\\\\d'",
    "select '#1',\n  # a remark, that's all\n  2",
    "select a, -- first; it's\n\n\t-- and then\n b",
    "select 'two\n   -- lines\n\n# of text'",
    "select 1 \\; 2",
    "insert into `my table` values ('é', '${hivevar:x}')",
    "select a--b\n from t",
    "select a\n  != b",
    "source common.sql",
    "select 1; source common.sql",
    "",
];
const BETWEEN: [&str; 9] = [
    ";\n",
    "; ",
    ";\n\n  ",
    " ;; -- done; isn't it\n",
    "\n;\n",
    ";\n# it's a remark; really\n",
    ";\n  -- \"open\n",
    ";\n!run common.sql\n",
    ";\n!set outputformat csv2\n",
];
/// What decides where a statement ends.
const MARKS: [&str; 17] =
    ["\\'", "a", "b ", " ", "\n", "\n", ";", ";", ";\n", "'", "''", "\"", "\\;a", "--", "-", "#", "\t"];

/// As people write and save them.
fn script(random: &mut StdRng) -> Vec<u8> {
    let mut text = String::new();
    for _ in 0..random.random_range(0..7) {
        text += &(pick(random, &STATEMENTS).to_owned() + pick(random, &BETWEEN));
    }
    text += pick(random, &["", "select 'last'", "select 9\n", "-- the end"]);
    let latin1_comment = pick(random, &[&b""[..], b"-- caf\xe9 au lait\n"]);
    [latin1_comment, text.replace('\n', pick(random, &["\n", "\r\n", "\r"])).as_bytes()].concat()
}

fn noise(random: &mut StdRng) -> Vec<u8> {
    String::from_iter((0..random.random_range(1..14)).map(|_| pick(random, &MARKS))).into()
}

/// The server refuses any other statement, so what Beeline has sent from there on is of no account.
fn closes_its_quotes(statement: &str) -> bool {
    let (mut quote, mut characters) = (None, statement.chars());
    while let Some(c) = characters.next() {
        match c {
            '\\' => _ = characters.next(),
            '\'' | '"' if quote.is_none_or(|open| open == c) => quote = quote.xor(Some(c)),
            _ => {}
        }
    }
    quote.is_none()
}

#[test]
fn scripts_are_split_as_beeline_splits_them() {
    const WRITTEN: usize = 150;
    let (folder, mut random) = (tempfile::tempdir().unwrap(), random());
    fs::write(folder.path().join("common.sql"), "-- shared\nset n=7;\nuse sales;\n").unwrap();
    let scripts =
        Vec::from_iter((0..WRITTEN + 600).map(|i| if i < WRITTEN { script(&mut random) } else { noise(&mut random) }));
    let names = Vec::from_iter((0..scripts.len()).map(|i| format!("{i}.sql")));
    names.iter().zip(&scripts).for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());

    let (mut differences, mut compared) = (Vec::new(), 0);
    for (i, answer) in upstream::beeline(folder.path(), &names).iter().enumerate() {
        let theirs = Vec::from_iter(answer["theirs"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().trim()));
        if i >= WRITTEN && !theirs.iter().all(|statement| closes_its_quotes(statement)) {
            continue;
        }
        if i >= WRITTEN && answer["ours"].as_str().is_some_and(|refusal| refusal.contains("needs a line of its own")) {
            continue;
        }
        compared += theirs.len();
        if answer["code"] != 0 || answer["ours"] != Value::from(theirs) {
            differences.push(format!("{:?}\n{answer}", String::from_utf8_lossy(&scripts[i])));
        }
    }
    assert_none(&differences);
    assert!(compared > 800, "only {compared} statements");
}

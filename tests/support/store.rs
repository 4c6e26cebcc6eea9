//! What the history database must do, on SQLite and on PostgreSQL alike.

use tez_api::{RunSummary, Time};
use tez_history::{Grouping, Limits, Search, Store};
use tez_proto::{Record, RunRecord};

const DAY: i64 = 24 * 3600 * 1000;

fn run(id: &str, namespace: &str, day: i64, sql: &str) -> RunRecord {
    let summary = RunSummary {
        id: id.into(),
        namespace: namespace.into(),
        user: format!("{namespace}'s"),
        phase: if day % 2 == 0 { "Failed" } else { "Succeeded" }.into(),
        query_id: format!("query-{id}"),
        sql: sql.into(),
        finish_time: Time::from_millis(day * DAY),
        core_seconds: 1.5,
        ..Default::default()
    };
    let mut record = Record { summary, ..Default::default() };
    record.details.sql = sql.repeat(1000);
    record.to_message()
}

/// The database is empty at first.
pub async fn check(url: &str) {
    let odd = run("3", "a", 3, "Größe 100%_!'; --\0");
    let runs = [run("1", "b", 1, "select 1000"), run("2", "a", 2, "select 2"), odd.clone(), run("4", "a", 4, "x")];
    Store::open(url).await.unwrap().add(&runs).await.unwrap();
    // A second start finds its migrations done, and a second delivery changes nothing.
    let store = Store::open(url).await.unwrap();
    store.add(&[run("3", "a", 9, "changed")]).await.unwrap();

    let any = || Search { limit: 10, ..Default::default() };
    let ids = async |search: Search, scope: Option<Vec<String>>| {
        String::from_iter(store.search(&search, &scope).await.unwrap().into_iter().map(|run| run.id))
    };
    let searches = [
        (any(), "4321"),
        (Search { limit: 2, offset: 1, ..any() }, "32"),
        (Search { text: "GRÖßE".into(), ..any() }, "3"),
        (Search { text: "100%_!'".into(), ..any() }, "3"),
        (Search { text: "100_".into(), ..any() }, ""),
        (Search { user: "a's".into(), phase: "Failed".into(), ..any() }, "42"),
        (Search { since: 2 * DAY, before: 4 * DAY, ..any() }, "32"),
        (Search { known_as: "query-2".into(), ..any() }, "2"),
    ];
    for (search, expected) in searches {
        assert_eq!(ids(search.clone(), None).await, expected, "{search:?}");
    }
    assert_eq!([ids(any(), Some(vec!["b".into()])).await, ids(any(), Some(Vec::new())).await], ["1", ""]);
    let third = Search { known_as: "3".into(), ..any() };
    assert_eq!(store.record(&third, &None).await.unwrap(), Some(odd));
    assert_eq!(store.record(&third, &Some(vec!["b".into()])).await.unwrap(), None);

    let usage = async |by: Grouping| {
        let rows = store.usage(&Search { by, ..any() }, &None).await.unwrap();
        Vec::from_iter(rows.iter().map(|it| format!("{} {} {} {}", it.name, it.runs, it.failed, it.core_seconds)))
    };
    assert_eq!(usage(Grouping::User).await, ["a's 3 2 4.5", "b's 1 0 1.5"]);
    assert_eq!(usage(Grouping::Day).await[0], "1970-01-02 1 0 1.5");

    // The oldest run stays, since the other namespace takes more room.
    store.prune(&Limits { days: 30, bytes: 40_000 }, Time::from_millis(5 * DAY)).await.unwrap();
    assert_eq!(ids(any(), None).await, "431");
    store.prune(&Limits { days: 1, bytes: 1 << 30 }, Time::from_millis(5 * DAY)).await.unwrap();
    assert_eq!(ids(any(), None).await, "4");
    // A record that had outlived its row would be in the way here.
    store.add(&runs).await.unwrap();
    assert_eq!(ids(any(), None).await, "4321");
}

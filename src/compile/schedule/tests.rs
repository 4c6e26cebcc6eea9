use serde_json::{Value, from_value, json};

use super::*;

fn at(text: &str) -> Time {
    Time(text.parse().unwrap())
}

fn schedule(mut spec: Value) -> TezScheduleSpec {
    spec.as_object_mut().unwrap().entry("steps").or_insert(json!([{"name": "a", "spec": {"pass": {}}}]));
    from_value(spec).unwrap()
}

/// The first times from the start on, in UTC. Going back must find the same ones.
fn first_times(spec: Value, count: usize) -> Vec<String> {
    let calendar = Calendar::of(&schedule(spec), Time::default()).unwrap();
    let times = std::iter::successors(calendar.at_or_after(calendar.start), |time| calendar.after(*time));
    let times = Vec::from_iter(times.take(count));
    for pair in times.windows(2) {
        let back = [pair[1].plus(-SECOND), pair[1], pair[1].plus(SECOND)].map(|time| calendar.at_or_before(time));
        assert_eq!(back, [pair[0], pair[1], pair[1]].map(Some));
    }
    times.iter().map(|time| time.0.strftime("%m-%d %H:%M").to_string()).collect()
}

#[test]
fn a_time_of_day_comes_once_when_the_clocks_change() {
    let in_paris = |rule: &str, value: &str, start: &str| {
        first_times(json!({rule: value, "timeZone": "Europe/Paris", "start": start}), 3)
    };
    let (spring, autumn) = ("2026-03-28T01:30:00Z", "2026-10-24T00:30:00Z");
    assert_eq!(in_paris("cron", "30 2 * * *", spring), ["03-28 01:30", "03-29 01:00", "03-30 00:30"]);
    assert_eq!(in_paris("cron", "30 2 * * *", autumn), ["10-24 00:30", "10-25 00:30", "10-26 01:30"]);
    assert_eq!(in_paris("every", "1d", spring), ["03-28 01:30", "03-29 01:30", "03-30 00:30"]);
    assert_eq!(in_paris("every", "1d", autumn), ["10-24 00:30", "10-25 00:30", "10-26 01:30"]);
    assert_eq!(in_paris("every", "24h", autumn), ["10-24 00:30", "10-25 00:30", "10-26 00:30"]);
    let repeated_hour = "2026-10-25T00:00:00Z";
    assert_eq!(in_paris("cron", "0 * * * *", repeated_hour), ["10-25 00:00", "10-25 01:00", "10-25 02:00"]);
    assert_eq!(in_paris("cron", "0 2,14 * * *", repeated_hour), ["10-25 00:00", "10-25 13:00", "10-26 01:00"]);
}

#[test]
fn months_keep_their_day_and_the_end_is_left_out() {
    let spec = json!({"every": "1mo", "start": "2026-01-31T00:00:00Z", "end": "2026-04-30T00:00:00Z"});
    assert_eq!(first_times(spec, 9), ["01-31 00:00", "02-28 00:00", "03-31 00:00"]);
}

#[test]
fn days_count_from_the_end_of_the_month_and_a_day_or_a_weekday_is_enough() {
    let times = |cron: &str| first_times(json!({"cron": cron, "start": "2028-01-01T00:00:00Z"}), 4);
    assert_eq!(times("0 2,9 L-3 * *"), ["01-28 02:00", "01-28 09:00", "02-26 02:00", "02-26 09:00"]);
    assert_eq!(times("0 0 5 * MON"), ["01-03 00:00", "01-05 00:00", "01-10 00:00", "01-17 00:00"]);
    assert_eq!(times("0 0 */10 * MON"), ["01-01 00:00", "01-03 00:00", "01-10 00:00", "01-11 00:00"]);
}

#[test]
fn only_a_first_step_stops_waiting_for_data_when_its_time_goes_stale() {
    let waiting = |more: Value| json!({"pass": {}, "waitFor": {"paths": ["in"], "timeout": "2h"}, "dependsOn": more});
    let steps =
        json!([{"name": "a", "spec": waiting(json!([]))}, {"name": "b", "spec": waiting(json!([{"name": "a"}]))}]);
    let timeouts = |stale_after: &str, started: &str| {
        let spec = schedule(json!({"cron": "0 * * * *", "staleAfter": stale_after, "steps": steps}));
        let dags = dags(&spec, &run_of("s", at("2026-01-01T05:00:00Z"), at(started))).unwrap();
        Vec::from_iter(dags.into_iter().map(|(_, dag)| dag.wait_for.unwrap().timeout.unwrap().to_string()))
    };
    assert_eq!(timeouts("next", "2026-01-01T05:50:00Z"), ["600s", "2h"]);
    assert_eq!(timeouts("1m", "2026-01-01T05:00:10Z"), ["50s", "2h"]);
    assert_eq!(timeouts("9h", "2026-01-01T05:00:00Z"), ["2h", "2h"]);
    assert_eq!(timeouts("next", "2026-02-01T00:00:00Z"), ["2h", "2h"]);
}

#[test]
fn a_run_has_a_dag_for_each_step_with_the_parameters_that_it_uses() {
    let spec = schedule(json!({
        "cron": "0 0 * * *", "timeZone": "GMT+09:00",
        "parameters": {"day": {"time": {"offset": "-1d", "format": "%F"}}, "n": {"fromOutput": {"dag": "a", "key": "n"}}},
        "steps": [
            {"name": "b", "spec": {"fail": {"message": "$(day) $(n)"}, "dependsOn": [{"name": "outside"}]}},
            {"name": "a", "spec": {"pass": {}}},
        ],
    }));
    let time = at("2026-01-01T15:00:00Z");
    let [(first, a), (second, b)] = &dags(&spec, &run_of("s", time, time)).unwrap()[..] else { panic!() };
    assert_eq!([first, second], ["s-a-202601011500", "s-b-202601011500"]);
    assert!(a.parameters.is_empty());
    assert_eq!(b.parameters["day"].value, Some(Setting("2026-01-01".into())));
    assert_eq!([b.object_for("a"), b.object_for("outside")], ["s-a-202601011500", "outside"]);
}

#[test]
fn each_fault_is_named() {
    let step = |spec: Value| json!({"every": "1d", "steps": [{"name": "a", "spec": spec}]});
    let cases = [
        (json!({"cron": "0 25 * * *"}), "spec.cron: `0 25 * * *` is not"),
        (json!({"cron": "0 0 30 2 *"}), "no nominal time"),
        (json!({"cron": "0 2 * * * *"}), "Did you mean `0 2 * * *` or"),
        (json!({"cron": "0 0 2 ? * 2-6"}), "it is `0 2 ? * 2-6`, and Sunday is 0"),
        (json!({"cron": "0 2 L-3 * MON"}), "the day of the week must be"),
        (json!({"every": "1d", "staleAfter": "soon"}), "spec.staleAfter: `soon` is neither"),
        (json!({"every": "1d", "parameters": {"d": {"time": {"format": "yyyy/MM/dd"}}}}), "mean `%Y/%m/%d`"),
        (json!({"every": "1d", "parameters": {"d": {"time": {"format": "2006-01-02"}}}}), "mean `%Y-%m-%d`"),
        (json!({"every": "0d"}), "spec.every: `0d` must be"),
        (json!({"every": "1d", "timeZone": "Paris"}), "spec.timeZone: `Paris` is not"),
        (json!({"every": "1d", "parameters": {"d": {"time": {"format": "%"}}}}), "spec.parameters.d.time: `%` is not"),
        (step(json!({"pass": {}, "dependsOn": [{"name": "a"}]})), "waits for itself"),
        (step(json!({"pass": {}, "ttlAfterFinished": "1h"})), "`keep` decides"),
        (step(json!({"fail": {"message": "$(day)"}})), "spec.steps[0].spec.fail.message: there is no parameter"),
    ];
    for (spec, cause) in cases {
        let faults = check("s", &schedule(spec), at("2026-01-01T00:00:00Z"), |_| Base::unknown()).to_string();
        assert!(faults.contains(cause), "{faults}");
    }
}

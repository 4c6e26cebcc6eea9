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

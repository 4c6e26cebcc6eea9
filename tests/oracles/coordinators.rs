//! An imported coordinator has Oozie 5.2.1's nominal times, waits for its instances, and passes on its values.

use jiff::{ToSpan, civil::date};
use rand::{RngExt, rngs::StdRng};
use serde_json::{Value, from_value, json};
use tez_api::{TezScheduleSpec, Time};
use tez_compile::schedule::{self, Calendar};

use crate::{
    assert_none,
    imports::{Application, configuration, own_settings, play},
    pick, random, upstream,
};

const ZONES: [&str; 9] = [
    "UTC",
    "UTC",
    "America/Los_Angeles",
    "America/New_York",
    "Europe/Berlin",
    "Australia/Sydney",
    "Asia/Kolkata",
    "GMT+0800",
    "GMT-05:00",
];
const PERIODS: [&str; 12] = [
    "45",
    "1440",
    "${coord:minutes(20)}",
    "${coord:hours(1)}",
    "${coord:hours(7)}",
    "${coord:days(1)}",
    "${coord:days(1)}",
    "${coord:days(7)}",
    "${coord:months(1)}",
    "${coord:endOfDays(1)}",
    "${coord:endOfWeeks(1)}",
    "${coord:endOfMonths(2)}",
];
const MINUTES_AND_HOURS: [&str; 10] =
    ["0 7", "10 23", "30 0", "15 13", "0 4", "5 17", "0/20 22-2", "50-10/7 9", "0 */6", "1,31 8-18/5"];
const DAYS: [&str; 18] = [
    "* * *",
    "* * *",
    "* * ?",
    "? * 2-6",
    "? * MON-FRI",
    "? * 6-2",
    "* * 2/2",
    "* * FRI-MON",
    "1 * *",
    "1,15 * ?",
    "L * ?",
    "L-3 * *",
    "15W * ?",
    "? * 6L",
    "? * 2#1",
    "10 * SUN",
    "28-3 NOV-FEB ?",
    "*/10 2/3 *",
];
const COUNTS: [&str; 9] = [
    "0",
    "-1",
    "-30",
    "2",
    "-back",
    "-(coord:hoursInDay(0) - 1)",
    "-coord:daysInMonth(-1)",
    "-2 - coord:tzOffset() / 60",
    "-coord:hoursInDay(-1)",
];
const UNITS: [&str; 5] = ["MINUTE", "HOUR", "DAY", "MONTH", "YEAR"];
const FORMATS: [&str; 7] = [
    "yyyy-MM-dd",
    "yyyyMMddHHmmss.SSS",
    "d/M/yy h:m a",
    "YYYY-'W'ww w YY",
    "EEE EEEE MMM MMMM u D DDD",
    "Z z XXX XX",
    "'100%' ''H''",
];

/// Most begin shortly before the clocks change somewhere, or before the year does.
fn start(random: &mut StdRng) -> jiff::civil::DateTime {
    let (month, day) = pick(random, &[(2, 20), (3, 5), (3, 26), (7, 9), (9, 28), (10, 22), (10, 29), (12, 24)]);
    let time = date(2026, month, day).at(random.random_range(0..24), pick(random, &[0, 0, 10, 30]), 0, 0);
    time + random.random_range(0..3).days()
}

fn instances(random: &mut StdRng, time: &str) -> String {
    let range = |first: String, last: &str| {
        format!("<start-instance>${{coord:{first}}}</start-instance><end-instance>${{coord:{last}}}</end-instance>")
    };
    let current = |random: &mut StdRng| format!("<instance>${{coord:current({})}}</instance>", pick(random, &COUNTS));
    let (count, unit) = (random.random_range(1..4), pick(random, &UNITS[..3]));
    match random.random_range(0..9) {
        0 | 1 => String::from_iter(
            (0..pick(random, &[1, 3, 70]))
                .map(|i| if i < 3 { current(random) } else { format!("<instance>${{coord:current({i})}}</instance>") }),
        ),
        2 | 3 => range(format!("current({})", pick(random, &COUNTS)), "current(12)"),
        4 => range(format!("offset(-{count}, '{unit}')"), &format!("offset(1, '{unit}')")),
        5 => format!(
            "<instance>${{coord:offset({}, '{}')}}</instance>",
            pick(random, &[-50, -1, 0, 3]),
            pick(random, &UNITS)
        ),
        6 => format!("<instance>{time}</instance>{}", current(random)),
        7 => range(format!("{}(-1)", pick(random, &["endOfDays", "endOfWeeks", "endOfMonths"])), "current(0)"),
        _ => range(format!("absolute('{time}')"), "current(0)"),
    }
}

fn value(random: &mut StdRng) -> String {
    let offset =
        format!("coord:dateOffset(coord:nominalTime(), {}, '{}')", random.random_range(-13..13), pick(random, &UNITS));
    let in_zone = format!("coord:dateTzOffset(coord:nominalTime(), '{}')", pick(random, &ZONES));
    let time = pick(random, &["coord:nominalTime()", &offset, &in_zone]);
    match random.random_range(0..6) {
        0 => format!("${{{time}}}"),
        1 => format!("${{coord:epochTime({time}, '{}')}}", random.random::<bool>()),
        _ => format!("at ${{coord:formatTime({time}, \"{}\")}}", pick(random, &FORMATS)),
    }
}

fn generate(random: &mut StdRng, mut application: Application) -> Application {
    let suffix = pick(random, &["Z", "Z", "+0800", "-0530"]);
    let write = |time: jiff::civil::DateTime| format!("{}{suffix}", time.strftime("%FT%H:%M"));
    let (start, zone) = (start(random), pick(random, &ZONES));
    let cron = format!("{} {}", pick(random, &MINUTES_AND_HOURS), pick(random, &DAYS));
    let frequency = if random.random() { &cron } else { pick(random, &PERIODS) };
    let mut initial = start - pick(random, &[-2, 3, 40, 400]).days() - pick(random, &[0, 0, 95]).minutes();
    let (mut period, mut dataset_zone) = (pick(random, &PERIODS), pick(random, &[zone, zone, "UTC", "Europe/London"]));
    let inputs = instances(random, &write(start));
    // Oozie wants these ranges to start exactly at an instance, and they must stay short.
    if inputs.contains("endOf") {
        (period, initial) = ("${coord:endOfDays(1)}", start - 100.days());
    } else if inputs.contains("absolute") {
        (period, initial, dataset_zone) = ("${coord:days(5)}", start - 10.days(), "UTC");
    }
    let mut given = Vec::from_iter((0..4).map(|i| (format!("v{i}"), value(random))));
    given.extend(
        [("in", "[${coord:dataIn('in')}]"), ("out", "[${coord:dataOut('out')}]")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    let timeout = pick(random, &["30", "${back}", "${coord:hours(6)}", "${coord:minutes(back)}", "${coord:days(2)}"]);
    application.write("coordinator.xml", &format!(
        "<coordinator-app xmlns='uri:oozie:coordinator:0.5' name='c' frequency='{frequency}' start='{}' end='{}' timezone='{zone}'>
         <controls><timeout>{timeout}</timeout></controls>
         <datasets><dataset name='d' frequency='{period}' initial-instance='{}' timezone='{dataset_zone}'>
           <uri-template>file:///d/${{YEAR}}/${{\"$\"}}{{MONTH + 0}}/${{DAY}}/${{HOUR}}${{MINUTE}}</uri-template><done-flag/></dataset></datasets>
         <input-events><data-in name='in' dataset='d'>{inputs}</data-in></input-events>
         <output-events><data-out name='out' dataset='d'><instance>${{coord:current(1)}}</instance></data-out></output-events>
         <action><workflow><app-path>file://{}</app-path>{}</workflow></action></coordinator-app>",
        write(start), write(start + 3.years()), write(initial), application.folder.display(), configuration(&given)
    ));
    let passed = Vec::from_iter(given.iter().map(|(name, _)| (name.clone(), format!("${{wf:conf('{name}')}}"))));
    application.write("workflow.xml", &format!(
        "<workflow-app xmlns='uri:oozie:workflow:1.0' name='w'><start to='a'/><action name='a'>
         <java>{}<main-class>M</main-class></java><ok to='end'/><error to='end'/></action><end name='end'/></workflow-app>",
        configuration(&passed)
    ));
    application.properties.insert("back".into(), "5".into());
    application
        .properties
        .insert("processingZone".into(), if suffix == "Z" { "UTC".into() } else { format!("GMT{suffix}") });
    application
}

/// What our run does at this time, in the form of Oozie's answer.
fn run_at(spec: &TezScheduleSpec, time: Time) -> Result<Value, String> {
    let steps = play(schedule::dags(spec, &schedule::run_of("c", time, time)).map_err(|faults| faults.to_string())?)?;
    let wait = &steps[0]["waitFor"];
    let inputs = Vec::from_iter(
        wait["paths"].as_array().unwrap().iter().map(|paths| paths.as_str().unwrap().replace('\n', "#")),
    );
    let timeout = wait["timeout"].as_str().unwrap().trim_end_matches('m').parse::<i64>().unwrap();
    Ok(json!({"time": time.0.as_millisecond(), "timeout": timeout, "inputs": inputs, "given": own_settings(&steps[1])}))
}

/// Returns how many runs were the same.
fn compare(application: &Application, theirs: &[Value]) -> Result<usize, String> {
    let import = application.import(Time("2026-01-01T00:00:00Z".parse().unwrap()))?;
    let is_named =
        |words: &str| import.warnings.iter().any(|it| it.starts_with("coordinator.xml:") && it.contains(words));
    let spec: TezScheduleSpec = from_value(import.objects.last().unwrap()["spec"].clone()).unwrap();
    let calendar = Calendar::of(&spec, Time::default()).unwrap();
    let times = Vec::from_iter(
        std::iter::successors(calendar.at_or_after(calendar.start), |time| calendar.after(*time)).take(theirs.len()),
    );
    let their_times = Vec::from_iter(theirs.iter().map(|run| Time::from_millis(run["time"].as_i64().unwrap())));
    let slack = if is_named("nominal time can be an hour") || is_named("stays in") { 3600 } else { 0 };
    for (i, their_time) in their_times.iter().enumerate() {
        if times.get(i).is_none_or(|time| (time.0.as_second() - their_time.0.as_second()).abs() > slack) {
            return Err(format!(
                "time {i} is {:?} in {:?} {:?}, not {their_time:?}",
                times.get(i),
                spec.cron,
                spec.time_zone
            ));
        }
    }
    if is_named("instance") {
        return Ok(0);
    }
    let sample = Vec::from_iter(theirs.iter().zip(their_times).step_by(5));
    for (their_run, time) in &sample {
        let ours = run_at(&spec, *time)?;
        if ours != **their_run {
            return Err(format!("at {time:?}:\n  ours   {ours}\n  theirs {their_run}"));
        }
    }
    Ok(sample.len())
}

#[test]
fn times_instances_and_values_are_oozies() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), random());
    let applications = Vec::from_iter(
        (0..120).map(|i| generate(&mut random, Application::new(folder.path().join(i.to_string()), "coordinator.xml"))),
    );
    let jobs = Vec::from_iter(applications.iter().map(|it| json!(it.properties)));
    let (mut differences, mut same) = (Vec::new(), 0);
    for (application, answer) in applications.iter().zip(upstream::oozie(folder.path(), &jobs)) {
        // Oozie itself fails on a few, such as an offset before the first instance.
        let Some(runs) = answer.as_array() else { continue };
        match compare(application, runs) {
            Ok(runs) => same += runs,
            Err(difference) => {
                differences.push(format!("{}\n{difference}", application.text().split("<action>").next().unwrap()))
            }
        }
    }
    assert_none(&differences);
    assert!(same > 600, "only {same} runs");
}

//! Charts as SVG. The page's style sheet gives them their colours.

use std::collections::BTreeMap;

use quick_xml::escape::escape;
use tez_proto::{RunDetails, TaskAttemptDetails, task_attempt_details::State};

use crate::{
    explain::{TimeSplit, critical_path},
    text::{brief, count, duration},
};

const WIDTH: f64 = 1100.0;
const COLOURS: usize = 6;
const LABELS: f64 = 130.0;
const LANE: usize = 22;
const MOST_LANES: usize = 200;
/// Attempts that are narrower than this are drawn as one with their neighbours.
const NARROWEST: f64 = 3.0;
/// The page must stay light, however many attempts there are.
const MOST_BARS: usize = 4000;

fn svg(label: &str, height: usize, content: &str) -> String {
    format!("<svg class='chart' viewBox='0 0 {WIDTH} {height}' role='img' aria-label='{label}'>{content}</svg>")
}

fn text(x: f64, y: usize, anchor: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}'>{}</text>", escape(brief(words, 60)))
}

fn bar(class: &str, [x, y, width, height]: [f64; 4], title: &str) -> String {
    let title = escape(brief(title, 200)).into_owned();
    format!(
        "<rect class='{class}' x='{x:.1}' y='{y:.1}' width='{width:.1}' height='{height:.1}' rx='2'><title>{title}</title></rect>"
    )
}

/// Returns the markup and its height. Each entry has its colour's number.
fn legend(entries: impl Iterator<Item = (usize, String)>, top: usize) -> (String, usize) {
    let (mut markup, mut x, mut y) = (String::new(), 0.0, top);
    for (colour, name) in entries {
        let width = 40.0 + 6.8 * name.chars().count().min(60) as f64;
        if x + width > WIDTH {
            (x, y) = (0.0, y + LANE);
        }
        markup += &bar(&format!("c{}", colour % COLOURS), [x, y as f64 + 3.0, 11.0, 11.0], &name);
        markup += &text(x + 16.0, y + 13, "start", &name);
        x += width;
    }
    (markup, y + LANE - top)
}

pub fn time_split(time: &TimeSplit) -> String {
    let parts = Vec::from_iter(time.parts().into_iter().enumerate().filter(|(_, (_, millis))| *millis > 0));
    let (mut bars, mut x) = (String::new(), 0.0);
    for (colour, (name, millis)) in &parts {
        let width = WIDTH * *millis as f64 / time.total() as f64;
        bars += &bar(&format!("c{colour}"), [x, 0.0, (width - 2.0).max(1.0), 22.0], name);
        x += width;
    }
    let (names, height) =
        legend(parts.iter().map(|(colour, (name, millis))| (*colour, format!("{} {name}", duration(*millis)))), 30);
    svg("Where the time went", 30 + height, &(bars + &names))
}

/// A lane for each JVM of each worker.
pub fn timeline(details: &RunDetails) -> String {
    let mut lanes = BTreeMap::<(u32, u32), Vec<(usize, &TaskAttemptDetails)>>::new();
    for (place, vertex) in details.vertices.iter().enumerate() {
        for attempt in vertex.attempts.iter().filter(|attempt| attempt.millis() > 0) {
            lanes.entry((attempt.worker.unwrap_or(u32::MAX), attempt.jvm)).or_default().push((place, attempt));
        }
    }
    let end = lanes.values().flatten().map(|(_, attempt)| attempt.finish).max().unwrap_or(1).max(1);
    let x = |millis: i64| LABELS + (WIDTH - LABELS - 30.0) * millis.max(0) as f64 / end as f64;
    let (shown, path) = (lanes.len().min(MOST_LANES), critical_path(details));
    let narrowest = NARROWEST.max(WIDTH * shown as f64 / MOST_BARS as f64);
    let (mut markup, top) = legend(details.vertices.iter().map(|vertex| vertex.name.clone()).enumerate().take(30), 0);
    let (mut marks, bottom) = (String::new(), top + 8 + shown * LANE);
    for tick in (0..=5).map(|fifth| end / 5 * fifth) {
        markup += &format!("<line x1='{0:.1}' x2='{0:.1}' y1='{1}' y2='{bottom}'/>", x(tick), top + 4);
        markup += &text(x(tick), bottom + 16, "middle", &duration(tick));
    }
    for (row, ((_, jvm), attempts)) in lanes.iter_mut().take(MOST_LANES).enumerate() {
        let y = top + 8 + row * LANE;
        attempts.sort_by_key(|(_, attempt)| attempt.start);
        markup += &text(0.0, y + 13, "start", &format!("{} JVM {jvm}", details.worker_of(attempts[0].1)));
        let area = |start: i64, finish: i64| [x(start), y as f64, (x(finish) - x(start) - 0.5).max(1.0), 17.0];
        let title = |place: usize, it: &TaskAttemptDetails| {
            format!(
                "{} task {}: {:?} after {}",
                details.vertices[place].name,
                it.task,
                it.state(),
                duration(it.millis())
            )
        };
        let mut rest = &attempts[..];
        while let [(place, first), others @ ..] = rest {
            let joins = |(_, next): &&(usize, &TaskAttemptDetails)| x(next.finish) - x(first.start) < narrowest;
            let (group, later) = rest.split_at(1 + others.iter().take_while(joins).count());
            let has_failed = group.iter().any(|(_, attempt)| attempt.state() != State::Succeeded);
            let class = if has_failed { "failed".to_owned() } else { format!("c{}", place % COLOURS) };
            let words = if group.len() == 1 { title(*place, first) } else { format!("{} attempts", group.len()) };
            markup += &bar(&class, area(first.start, group[group.len() - 1].1.finish), &words);
            rest = later;
        }
        for (place, it) in path.iter().filter(|(_, it)| (it.worker, it.jvm) == (attempts[0].1.worker, *jvm)) {
            marks +=
                &bar("critical", area(it.start, it.finish), &format!("On the critical path: {}", title(*place, it)));
        }
    }
    if lanes.len() > shown {
        markup += &text(0.0, bottom + 16, "start", &format!("and {} more JVMs", lanes.len() - shown));
    }
    svg("Task attempts over time", bottom + 24, &(markup + &marks))
}

pub fn columns(values: &[(String, f64)], unit: &str) -> String {
    const HEIGHT: f64 = 150.0;
    let most = values.iter().map(|(_, value)| *value).fold(1.0, f64::max);
    let step = ((WIDTH - 70.0) / values.len() as f64).min(120.0);
    let mut markup = text(60.0, 18, "end", &count(most.ceil() as i64)) + &text(60.0, 160, "end", "0");
    markup += &format!("<line x1='70' x2='{WIDTH}' y1='160' y2='160'/><line x1='70' x2='{WIDTH}' y1='10' y2='10'/>");
    for (place, (name, value)) in values.iter().enumerate() {
        let (x, height) = (70.0 + step * place as f64, HEIGHT * value / most);
        let title = format!("{name}: {} {unit}", count(value.ceil() as i64));
        markup += &bar("c0", [x + step * 0.1, 160.0 - height, step * 0.8, height], &title);
        if place % values.len().div_ceil(10) == 0 {
            markup += &text(x + step / 2.0, 178, "middle", name);
        }
    }
    svg(unit, 184, &markup)
}

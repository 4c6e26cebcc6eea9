//! Tez's diagnostics and Java's stack traces, cut down to what a person needs.

use tez_api::{Reason, Why, logs::is_stack_frame};
use tez_proto::{Outcome, Run};

pub fn reason(run: &Run) -> Reason {
    if let Some(reason) = Reason::from_peer(&run.reason) {
        reason
    } else if run.outcome() == Outcome::Error {
        Reason::TezError
    } else if run.vertices.iter().any(|vertex| vertex.failed > 0) {
        Reason::TaskFailed
    } else if !run.failed_vertex.is_empty() {
        Reason::VertexFailed
    } else {
        Reason::DagFailed
    }
}

pub fn failure(run: &Run) -> Why {
    let vertex = if run.failed_vertex.is_empty() { String::new() } else { format!("vertex {}: ", run.failed_vertex) };
    Why::new(reason(run), vertex + &summary(&run.diagnostics))
}

/// The first exception with its root cause and the place where that was thrown, or else the text without its frames.
pub fn summary(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let Some(start) = lines
        .iter()
        .position(|line| is_stack_frame(line))
        .and_then(|frame| (0..frame).rfind(|i| exception(lines[*i]).is_some()))
    else {
        return without_frames(text);
    };
    let mut chain: Vec<(String, Option<&str>)> = Vec::new();
    for line in &lines[start..] {
        match chain.last_mut() {
            Some((_, place)) if is_stack_frame(line) => _ = place.get_or_insert(line.trim()),
            Some((message, None)) => *message = format!("{message} {}", line.trim()),
            Some(_) if line.starts_with(char::is_whitespace) => {}
            Some(_) if !line.starts_with("Caused by: ") => break,
            _ => chain.push((exception(line).unwrap_or(line).to_owned(), None)),
        }
    }
    let (Some((outer, _)), Some((root, _))) = (chain.first(), chain.last()) else { return without_frames(text) };
    let cause = if outer.contains(root.as_str()) { outer.clone() } else { format!("{outer}; caused by {root}") };
    // A cause that shares all of its frames with its wrapper has only "... 9 more".
    let place = chain.iter().rev().find_map(|(_, place)| place.filter(|place| place.starts_with("at ")));
    format!("{cause} ({})", place.unwrap_or("no stack trace"))
}

fn without_frames(text: &str) -> String {
    text.lines().filter(|line| !is_stack_frame(line)).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// The line from its first exception's class on.
fn exception(line: &str) -> Option<&str> {
    let in_name = |c: char| c.is_alphanumeric() || "._$".contains(c);
    let mut offset = 0;
    for piece in line.split_inclusive(|c| !in_name(c)) {
        let word = piece.trim_end_matches(|c| !in_name(c));
        let is_class =
            word.contains('.') && word.rsplit('.').next().is_some_and(|name| name.starts_with(char::is_uppercase));
        if is_class && (piece.ends_with(':') || offset + word.len() == line.len()) {
            return Some(&line[offset..]);
        }
        offset += piece.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_failure_becomes_its_exception_and_root_cause() {
        let text = "Vertex failed, vertexName=A, vertexId=vertex_1_1_1_00, diagnostics=[Task failed, diagnostics=[TaskAttempt 0 \
            failed, info=[Error: Error while running task ( failure ) : attempt_1_1_1_00_000000_0:java.io.IOException: two\nlines\n\
            \tat a.B.run(B.java:3)\n\tat a.C.call(C.java:9)\nCaused by: a.Outer$Oops: row 7\n\tat a.D.parse(D.java:5)\n\t... 9 more\n\
            ], TaskAttempt 1 failed, info=[java.lang.Error: later\n\tat a.E.f(E.java:1)\n]]";
        assert_eq!(
            summary(text),
            "java.io.IOException: two lines; caused by a.Outer$Oops: row 7 (at a.D.parse(D.java:5))"
        );
    }

    #[test]
    fn a_cause_that_its_wrapper_repeats_is_given_once() {
        let text = "x, java.lang.RuntimeException: java.lang.NullPointerException\n\tat a.B.f(B.java:1)\n\
            Caused by: java.lang.NullPointerException\n\tat a.C.g(C.java:2)";
        assert_eq!(summary(text), "java.lang.RuntimeException: java.lang.NullPointerException (at a.C.g(C.java:2))");
    }

    #[test]
    fn text_with_no_exception_stays() {
        assert_eq!(summary("Container exited\n with 137"), "Container exited with 137");
        assert_eq!(summary("\tat a.B.f(B.java:1)\nrest"), "rest");
    }
}

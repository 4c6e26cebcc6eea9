//! What the worker, the operator and the command line know about the logs of Java processes.

/// The runtime's `TaskPort` prints this, followed by a vertex's name, as each task begins.
pub const NEXT_TASK: &str = "tez-operator: a task of vertex ";
/// Tez's first line for a DAG.
pub const NEXT_DAG: &str = "Starting DAG submitted via RPC";
/// The master's lines for a stock client's DAG, as ClientDagService writes them.
pub const SUBMITTED: &str = "ClientDagService: A client submits a DAG for the query ";
pub const NAMED: &str = "ClientDagService: A client's DAG has the id ";

/// What the end of a process's output says about its death.
pub fn last_words(log: &str) -> String {
    let lines: Vec<&str> = log.lines().filter(|line| !is_stack_frame(line) && !line.trim().is_empty()).collect();
    if lines.is_empty() { "it left no message".to_owned() } else { lines[lines.len().saturating_sub(3)..].join(" ") }
}

pub fn is_stack_frame(line: &str) -> bool {
    line.starts_with('\t') && (line.trim_start().starts_with("at ") || line.trim_start().starts_with("... "))
}

//! Vertices and their tasks.

use tez_api::{Graph, Vertex, plain};
use tez_proto::tez;

use super::{Compiler, managers::Products, payload::configuration, topology::Topology};
use crate::{check, paths};

const NORMAL: i32 = 1;
const APPLICATION_VISIBILITY: i32 = 2;
const LEFT_TO_THE_MASTER: i32 = -1;

impl Compiler<'_> {
    /// In the manifest's order, and not yet joined by edges.
    pub(super) fn vertices(&mut self, graph: &Graph, topology: &Topology, products: &Products) -> Vec<tez::Vertex> {
        let mut all = Vec::new();
        for (i, vertex) in graph.vertices.iter().enumerate() {
            let field = format!("spec.graph.vertices[{i}]");
            check::check_not_owned(vertex.config.keys(), &format!("{field}.config"), &mut self.faults);
            let hints = vertex.location_hints.iter();
            let sources = vertex.sources.iter().enumerate();
            all.push(tez::Vertex {
                name: vertex.name.clone(),
                kind: NORMAL,
                processor: Some(self.entity(&format!("{field}.processor"), &vertex.processor)),
                tasks: self.tasks(&field, vertex, topology.parallelism[i]),
                hints: hints
                    .map(|hint| tez::LocationHint { hosts: hint.hosts.clone(), racks: hint.racks.clone() })
                    .collect(),
                sources: sources.map(|(n, source)| self.source(&format!("{field}.sources[{n}]"), source)).collect(),
                sinks: self.sinks(&field, &vertex.sinks),
                manager: self.manager(&format!("{field}.manager"), vertex.manager.as_ref(), products.get(&vertex.name)),
                config: (!vertex.config.is_empty()).then(|| configuration(plain(&vertex.config))),
                ..Default::default()
            });
        }
        all
    }

    fn tasks(&mut self, field: &str, vertex: &Vertex, parallelism: Option<u32>) -> tez::Tasks {
        let resources = vertex.resources.clone().unwrap_or_default();
        check::check_memory(&resources.memory, 64, &format!("{field}.resources.memory"), &mut self.faults);
        check::check_environment(&vertex.env, &format!("{field}.env"), &mut self.faults);
        check::check_java_opts(&vertex.java_opts, &format!("{field}.javaOpts"), &mut self.faults);
        let files = paths::files(&vertex.files, self.base, &format!("{field}.files"), &mut self.faults);
        let environment = vertex.env.iter().map(|(name, value)| (name.clone(), for_double_quotes(&value.0)));
        tez::Tasks {
            count: parallelism.map_or(LEFT_TO_THE_MASTER, |count| i32::try_from(count).unwrap_or(i32::MAX)),
            memory_mb: resources.memory.map_or(LEFT_TO_THE_MASTER, |memory| memory.mebibytes()),
            cores: resources.cpu.map_or(LEFT_TO_THE_MASTER, |cpu| cpu.amount().ceil() as i32),
            java_opts: vertex.java_opts.iter().map(|option| shell_word(option)).collect::<Vec<_>>().join(" "),
            module: vertex.name.clone(),
            files: files
                .into_iter()
                .map(|file| tez::File {
                    name: file.name,
                    uri: file.path,
                    kind: file.archive.into(),
                    visibility: APPLICATION_VISIBILITY,
                    ..Default::default()
                })
                .collect(),
            environment: configuration(environment.collect()).pairs,
        }
    }
}

// A plan's JVM options and environment are shell text, as YARN has it. These two keep users' text from being run.

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:+=/,".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn for_double_quotes(text: &str) -> String {
    text.chars().flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shell_hands_the_text_on_unchanged() {
        for text in ["-Da=b c", "it's", "$(id) `id` $HOME", "\"; echo x; \"", "back\\slash\\", "two\nlines", "*", "é"]
        {
            let script = format!("printf '%s|%s' {} \"{}\"", shell_word(text), for_double_quotes(text));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{text}|{text}"));
        }
    }
}

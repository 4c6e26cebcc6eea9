//! Sources and sinks.

use prost::Message;
use tez_api::{Sink, Source, plain};
use tez_proto::tez;

use super::{
    Compiler,
    payload::{Config, config_bytes, entity},
};

const INPUT_FORMATS: [(&str, &str); 2] = [
    ("Text", "org.apache.hadoop.mapreduce.lib.input.TextInputFormat"),
    ("SequenceFile", "org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat"),
];
const OUTPUT_FORMATS: [(&str, &str); 2] = [
    ("Text", "org.apache.hadoop.mapreduce.lib.output.TextOutputFormat"),
    ("SequenceFile", "org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat"),
];
const ONLY_WITH_FORMAT: &str = "goes with `format`; give a class of your own its `payload`";

impl Compiler<'_> {
    pub(super) fn source(&mut self, field: &str, source: &Source) -> tez::Endpoint {
        let mut controller = self.optional_entity(field, "initializer", &source.initializer);
        let io = match (&source.format, &source.input) {
            (Some(format), None) => {
                controller.get_or_insert(entity("org.apache.tez.mapreduce.common.MRInputAMSplitGenerator", None));
                Some(self.hadoop_input(field, format, source))
            }
            (None, Some(input)) => {
                let unused = [
                    ("paths", !source.paths.is_empty()),
                    ("groupSplits", source.group_splits.is_some()),
                    ("config", !source.config.is_empty()),
                ];
                self.forbid(field, &unused, ONLY_WITH_FORMAT);
                Some(self.entity(&format!("{field}.input"), input))
            }
            _ => self.faults.take(field, Err("set exactly one of `format` and `input`".into())),
        };
        tez::Endpoint { name: Some(source.name.clone()), io, controller }
    }

    fn hadoop_input(&mut self, field: &str, format: &str, source: &Source) -> tez::Entity {
        let class = self.named_class(&format!("{field}.format"), format, &INPUT_FORMATS);
        let mut config = plain(&source.config);
        // The master switches to the old API's settings if the class turns out to need them.
        set(&mut config, "mapred.mapper.new-api", "true");
        set(&mut config, "mapreduce.job.inputformat.class", &class);
        if source.paths.is_empty() && class != format {
            self.faults.add(format!("{field}.paths"), "is required");
        }
        let mut paths = Vec::new();
        for (i, path) in source.paths.iter().enumerate() {
            let field = format!("{field}.paths[{i}]");
            if let Some(location) = self.faults.take(&field, self.base.resolve(path)) {
                paths.push(location.as_input());
                self.inputs.add(field, &location);
            }
        }
        if !paths.is_empty() {
            set(&mut config, "mapreduce.input.fileinputformat.inputdir", &paths.join(","));
        }
        let payload = tez::InputPayload {
            configuration: Some(config_bytes(config)),
            group_splits: Some(source.group_splits.unwrap_or(true)),
            sort_splits: Some(true),
        };
        entity("org.apache.tez.mapreduce.input.MRInput", Some(payload.encode_to_vec()))
    }

    pub(super) fn sinks(&mut self, owner: &str, sinks: &[Sink]) -> Vec<tez::Endpoint> {
        sinks.iter().enumerate().map(|(i, sink)| self.sink(&format!("{owner}.sinks[{i}]"), sink)).collect()
    }

    fn sink(&mut self, field: &str, sink: &Sink) -> tez::Endpoint {
        let mut controller = self.optional_entity(field, "committer", &sink.committer);
        let io = match (&sink.format, &sink.output) {
            (Some(format), None) => {
                controller.get_or_insert(entity("org.apache.tez.mapreduce.committer.MROutputCommitter", None));
                Some(self.hadoop_output(field, format, sink))
            }
            (None, Some(output)) => {
                let unused = [
                    ("path", sink.path.is_some()),
                    ("key", sink.key.is_some()),
                    ("value", sink.value.is_some()),
                    ("config", !sink.config.is_empty()),
                ];
                self.forbid(field, &unused, ONLY_WITH_FORMAT);
                Some(self.entity(&format!("{field}.output"), output))
            }
            _ => self.faults.take(field, Err("set exactly one of `format` and `output`".into())),
        };
        tez::Endpoint { name: Some(sink.name.clone()), io, controller }
    }

    fn hadoop_output(&mut self, field: &str, format: &str, sink: &Sink) -> tez::Entity {
        let class = self.named_class(&format!("{field}.format"), format, &OUTPUT_FORMATS);
        let mut config = plain(&sink.config);
        set(&mut config, "mapred.mapper.new-api", "true");
        set(&mut config, "mapred.reducer.new-api", "true");
        set(&mut config, "mapreduce.job.outputformat.class", &class);
        match &sink.path {
            Some(path) => {
                if let Some(location) = self.faults.take(format!("{field}.path"), self.base.resolve(path)) {
                    set(&mut config, "mapreduce.output.fileoutputformat.outputdir", &location.to_string());
                }
            }
            None if class != format => self.faults.add(format!("{field}.path"), "is required"),
            None => {}
        }
        for (name, class) in [("key", &sink.key), ("value", &sink.value)] {
            let field = format!("{field}.{name}");
            match class {
                Some(class) => {
                    set(&mut config, &format!("mapreduce.job.output.{name}.class"), &self.class(&field, class))
                }
                None if format == "SequenceFile" => self.faults.add(field, "is required for a SequenceFile"),
                None => {}
            }
        }
        entity("org.apache.tez.mapreduce.output.MROutput", Some(config_bytes(config)))
    }
}

pub fn set(config: &mut Config, key: &str, value: &str) {
    config.insert(key.to_owned(), value.to_owned());
}

//! What a run's DAGs come to. Each step gets its own copy of the schedule's parameters, so a small schedule could
//! otherwise fill the operator's memory and the API server's.

use std::collections::BTreeMap;

use tez_api::Parameter;

const MOST_VALUE_BYTES: usize = 16 << 20;
/// An expression takes far longer to read than a value.
const MOST_EXPRESSION_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct RunSize {
    values: usize,
    expressions: usize,
}

impl RunSize {
    /// Counts a step's parameters, once for themselves and once for each place in its JSON where they are put in.
    pub fn add(&mut self, parameters: &BTreeMap<String, Parameter>, json: &str) -> Result<(), String> {
        let value_bytes = |parameter: &Parameter| parameter.value.as_ref().map_or(0, |value| value.0.len());
        for (name, parameter) in parameters {
            let source = parameter.from_output.as_ref().map_or(0, |from| from.dag.len() + from.key.len());
            self.values += name.len() + source + value_bytes(parameter);
            self.expressions += parameter.expression.as_ref().map_or(0, String::len);
        }
        let used = json.split("$(").skip(1).filter_map(|rest| parameters.get(rest.split_once(')')?.0));
        self.values += used.map(value_bytes).sum::<usize>();
        for (what, bytes, most) in
            [("values", self.values, MOST_VALUE_BYTES), ("expressions", self.expressions, MOST_EXPRESSION_BYTES)]
        {
            if bytes > most {
                return Err(format!(
                    "with a copy for each step that may use them, the parameters' {what} come to more than {} MiB",
                    most >> 20
                ));
            }
        }
        Ok(())
    }
}

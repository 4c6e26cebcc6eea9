//! The functions that a workflow's expressions have: about the job, about its actions and about files.

use super::{
    el::El,
    flow::{Flow, Step},
    functions::TASK_COUNTERS,
    scope::{Functions, Scope},
    term::{Term, Type, quote},
};

pub struct StepFunctions<'a> {
    pub flow: &'a Flow<'a>,
    pub step: &'a Step<'a>,
    /// Begins `wf:id()`.
    pub job: &'a str,
}

impl Functions for StepFunctions<'_> {
    fn term(&self, scope: &mut Scope, el: &El) -> Option<Result<Term, String>> {
        match el {
            El::Call(function, arguments) => self.call(scope, function, arguments).transpose(),
            El::Index(map, key) => self.index(scope, map, key).transpose(),
            _ => None,
        }
    }
}

impl StepFunctions<'_> {
    /// The same in every step of one run.
    pub fn job_id(&self) -> String {
        format!("({} + (runId == '' ? '' : runId + '-') + string(revision))", quote(&format!("{}-", self.job)))
    }

    fn call(&self, scope: &mut Scope, function: &str, arguments: &[El]) -> Result<Option<Term>, String> {
        let text = |cel: String| Term::of(Type::Text, cel);
        Ok(Some(match (function, arguments) {
            ("wf:id", []) => text(self.job_id()),
            ("wf:run", []) => Term::of(Type::Whole, "(revision - 1)".into()),
            ("wf:group", []) => scope.term(&El::Call("wf:conf".into(), vec![El::Text("group.name".into())]))?,
            ("wf:lastErrorNode", []) => self.of_failure(&self.flow.may_have_failed(self.step), "name")?,
            ("wf:errorMessage", [node]) => self.of_failure(&self.nodes(scope, node)?, "message")?,
            ("wf:errorCode", [_]) if scope.is_condition => {
                return Err(
                    "wf:errorCode() gives a reason such as DriverFailed here, so no decision can rest on it".into()
                );
            }
            ("wf:errorCode", [node]) => {
                scope.findings.note("wf:errorCode() gives the step's reason, such as DriverFailed.");
                self.of_failure(&self.nodes(scope, node)?, "reason")?
            }
            ("wf:actionExternalId", [node]) => {
                scope.findings.note("wf:actionExternalId() gives the step's name.");
                text(quote(self.step_of(&scope.value(node)?)?))
            }
            ("toJsonStr" | "toPropertiesStr" | "toConfigurationStr", [El::Call(inner, of)])
                if inner == "wf:actionData" =>
            {
                let format = if function == "toJsonStr" {
                    "json"
                } else if function == "toPropertiesStr" {
                    "properties"
                } else {
                    "xml"
                };
                text(format!("formatMap({}, '{format}')", self.outputs(scope, of)?))
            }
            ("fs:exists" | "fs:isDir" | "fs:fileSize" | "fs:dirSize" | "fs:blockSize", [path]) => {
                scope.tests_paths = true;
                let name = if function == "fs:exists" { "pathExists" } else { &function["fs:".len()..] };
                let kind = if name.ends_with("Size") { Type::Whole } else { Type::Truth };
                Term::of(kind, format!("{name}({})", scope.term(path)?.text()))
            }
            _ => return Ok(None),
        }))
    }

    fn index(&self, scope: &mut Scope, map: &El, key: &El) -> Result<Option<Term>, String> {
        let (outputs, key, kind) = match map {
            El::Call(function, of) if function == "wf:actionData" => {
                (self.outputs(scope, of)?, scope.term(key)?.text(), Type::Text)
            }
            El::Index(counters, group)
                if let El::Call(function, of) = &**counters
                    && function == "hadoop:counters" =>
            {
                let action = scope.value(of.first().unwrap_or(counters))?;
                if self.flow.body_of(&action).is_none_or(|body| body.name != "map-reduce") {
                    return Err(format!("only a map-reduce action has counters here, and `{action}` is none"));
                }
                let group = scope.value(group)?.replace(TASK_COUNTERS, "org.apache.hadoop.mapreduce.TaskCounter");
                let key = format!("({} + {})", quote(&format!("{group}::")), scope.term(key)?.text());
                (self.outputs(scope, of)?, key, Type::Whole)
            }
            _ => return Ok(None),
        };
        let value = Term::of(Type::Text, format!("{outputs}[?{key}].orValue('')"));
        Ok(Some(Term { cel: value.to(kind)?, kind, present: Some(format!("({key} in {outputs})")) }))
    }

    fn outputs(&self, scope: &Scope, arguments: &[El]) -> Result<String, String> {
        let [action] = arguments else { return Err("it needs the name of one action".into()) };
        Ok(format!("dags[{}].outputs", quote(self.step_of(&scope.value(action)?)?)))
    }

    /// The actions that this argument may stand for. Oozie gives null for a name that no action has.
    fn nodes(&self, scope: &Scope, node: &El) -> Result<Vec<&str>, String> {
        if matches!(node, El::Call(function, _) if function == "wf:lastErrorNode") {
            return Ok(self.flow.may_have_failed(self.step));
        }
        let name = scope.value(node)?;
        Ok(self
            .flow
            .steps
            .iter()
            .filter(|step| step.node == name && self.flow.body_of(&name).is_some())
            .map(|step| step.node)
            .take(1)
            .collect())
    }

    /// Something about the one of these actions that failed last.
    fn of_failure(&self, actions: &[&str], field: &str) -> Result<Term, String> {
        if actions.is_empty() {
            return Ok(Term::null());
        }
        let entry = |action: &&str| {
            Ok(format!("{}: dags[{}]", quote(action), quote(&self.flow.failure_of(self.step_of(action)?, action))))
        };
        let entries = actions.iter().map(entry).collect::<Result<Vec<_>, String>>()?;
        let last = format!("lastFailed({{{}}})", entries.join(", "));
        Ok(Term { cel: format!("{last}.{field}"), kind: Type::Text, present: Some(format!("({last}.name != '')")) })
    }

    fn step_of(&self, action: &str) -> Result<&str, String> {
        self.flow.step_of(action).ok_or(format!("there is no action `{action}` that can run"))
    }
}

//! A sub-workflow, inlined between the steps that `flow` describes.

use std::collections::BTreeMap;

use tez_api::{Dependency, Ended, Needs, Parameter, TezDagSpec};

use super::{
    Importer, absolute,
    flow::Step,
    locate::{Place, folder_of},
    scope::Scope,
    term::quote,
    workflow::{Imported, Start, Workflow, fail, pass},
    xml::{Element, Fault},
};
use crate::pipeline::escaped;

/// Oozie's own limit.
const DEEPEST: usize = 50;

impl Importer<'_> {
    /// `start` is the step that passes when the action is reached.
    pub fn sub_workflow(
        &self,
        parent: &Workflow,
        scope: &Scope,
        step: &Step,
        body: &Element,
        start: TezDagSpec,
    ) -> Result<Vec<(String, TezDagSpec)>, Fault> {
        self.findings.allow(body, &[], &["app-path", "propagate-configuration", "configuration"]);
        self.findings.allow(
            step.element,
            &["name", "cred", "retry-max", "retry-interval", "retry-policy"],
            &["sub-workflow", "ok", "error", "info"],
        );
        if step.element.attribute("retry-max").is_ok() {
            self.findings.note(format!(
                "The retries of the sub-workflow `{}` are left out. By default, Oozie makes none either.",
                step.node
            ));
        }
        let (at, name) = (body.required("app-path")?, &step.name);
        let Some(path) = scope.constant(at, &at.text).map(|path| absolute(&path, scope.properties)) else {
            return Ok(Vec::new());
        };
        let (first, inherits) = (format!("{name}--start"), body.optional("propagate-configuration")?.is_some());
        let file =
            if path.ends_with(".xml") { path.clone() } else { format!("{}/workflow.xml", path.trim_end_matches('/')) };
        let own_place =
            Place { home: parent.place.home.clone().or(Some(parent.directory.clone())), ..parent.place.clone() };
        let inner = match self.find(at, &file, &own_place, !file.ends_with("/workflow.xml"))? {
            Some((file, _))
                if parent.ancestry().any(|it| it.place.file == file) || parent.ancestry().count() > DEEPEST =>
            {
                return Err(at.fault("a workflow that calls itself cannot be inlined"));
            }
            Some((file, root)) => {
                let mut given = BTreeMap::new();
                for part in parent.globals.iter().copied().chain([body]) {
                    for (name, value) in
                        part.optional("configuration")?.map(Element::properties).transpose()?.into_iter().flatten()
                    {
                        given.extend(value.filter(|value| !value.text.is_empty()).and_then(|value| {
                            Some((scope.constant(name, &name.text)?, scope.pieces(value, &value.text)))
                        }));
                    }
                }
                let mut properties = scope.properties.child(given, inherits);
                properties.set("oozie.wf.application.path", &path);
                let start = Start {
                    name: None,
                    prefix: Some(format!("{name}--")),
                    first: Some(&first),
                    parent: Some(parent),
                    inherits,
                };
                let mut inner =
                    self.workflow(&root, &Place { file, home: Some(folder_of(&path)) }, properties, &start)?;
                // It is for the parent to say whether a failure ends the run.
                for (_, spec) in inner.steps.iter_mut().filter(|(name, _)| !name.ends_with("--not-imported")) {
                    spec.allow_failure = Some(true);
                }
                inner
            }
            None => self.stand_in(name, &path, &first),
        };
        let never =
            || TezDagSpec { depends_on: vec![after(&first, Ended::Succeeded)], when: Some("false".into()), ..pass() };
        let kills = Vec::from_iter(inner.kills.iter().map(|kill| format!("{}: dags[{}]", quote(kill), quote(kill))));
        let message = Parameter {
            expression: Some(format!("lastFailed({{{}}}).message", kills.join(", "))),
            ..Default::default()
        };
        let failed = TezDagSpec {
            depends_on: inner.kills.iter().map(|kill| after(kill, Ended::Failed)).collect(),
            needs: Some(Needs::Any),
            parameters: [("wf-message".into(), message)].into(),
            allow_failure: Some(true),
            ..fail("$(wf-message)".into())
        };
        let ends = [
            (name.clone(), inner.end.unwrap_or_else(never)),
            (format!("{name}--failed"), if kills.is_empty() { never() } else { failed }),
        ];
        Ok([(first, start)].into_iter().chain(inner.steps).chain(ends).collect())
    }

    /// As in Oozie, a sub-workflow that is not there fails when it is reached. This one fails the whole run too.
    fn stand_in(&self, name: &str, path: &str, first: &str) -> Imported {
        let step = format!("{name}--not-imported");
        self.findings.warn(format!(
            "There is no copy of the sub-workflow {path}, so the step {step} fails in its place. Put it below --root, and import again."
        ));
        let spec = TezDagSpec {
            depends_on: vec![after(first, Ended::Succeeded)],
            ..fail(escaped(&format!("the sub-workflow {path} was not imported")))
        };
        Imported { steps: vec![(step.clone(), spec)], kills: vec![step], ..Default::default() }
    }
}

fn after(step: &str, outcome: Ended) -> Dependency {
    Dependency {
        name: step.to_owned(),
        outcome: Some(outcome).filter(|it| *it != Ended::Succeeded),
        any_revision: None,
    }
}

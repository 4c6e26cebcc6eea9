//! A workflow as steps.

use tez_api::{Fail, Parameter, Reference, Span, TezDagSpec, TezSessionSpec};

use super::{
    Importer,
    action::Action,
    el::El,
    flow::{Choice, Flow, Gate, Step, Work, exits},
    locate::Place,
    names::{label, shortened},
    properties::{self, Properties, Table},
    scope::{Functions, Scope},
    step_functions::StepFunctions,
    term::{Term, quote},
    xml::{Element, Fault},
};
use crate::{paths::Base, pipeline};

const VERSIONS: [&str; 8] = ["0.1", "0.2", "0.2.5", "0.3", "0.4", "0.4.5", "0.5", "1.0"];
const NODES: [&str; 11] =
    ["parameters", "global", "credentials", "start", "decision", "fork", "join", "kill", "action", "end", "info"];
const MOST_STEPS: usize = 2000;

/// What starts a workflow.
#[derive(Default)]
pub struct Start<'a> {
    /// The name of the whole import, unless the workflow gives it.
    pub name: Option<&'a str>,
    /// Begins each step's name. By default, that name does.
    pub prefix: Option<String>,
    /// A step that all of the workflow's wait for.
    pub first: Option<&'a str>,
    pub parent: Option<&'a Workflow<'a>>,
    /// Whether it gets its parent's <global>.
    pub inherits: bool,
}

impl<'a> Start<'a> {
    pub fn outermost(name: Option<&'a str>) -> Self {
        Self { name, ..Default::default() }
    }
}

/// What the actions of one workflow share.
pub struct Workflow<'a> {
    pub root: &'a Element,
    pub place: &'a Place,
    pub parent: Option<&'a Workflow<'a>>,
    /// Its parents' <global>, as far as they pass it on, and then its own.
    pub globals: Vec<&'a Element>,
    /// config-default.xml.
    pub defaults: Table,
    /// Begins the names of its sessions.
    pub name: String,
    /// Its sessions' working directory, which is the outermost workflow's folder.
    pub directory: String,
    pub user: Option<String>,
}

#[derive(Default)]
pub struct Imported {
    pub steps: Vec<(String, TezDagSpec)>,
    /// The session for a step that belongs to no action.
    pub session: (String, TezSessionSpec),
    /// For a sub-workflow, a step that succeeds at its end.
    pub end: Option<TezDagSpec>,
    pub kills: Vec<String>,
}

/// For text that is read before there are any steps.
pub struct NoFunctions;

impl Functions for NoFunctions {
    fn term(&self, _: &mut Scope, _: &El) -> Option<Result<Term, String>> {
        None
    }
}

impl Workflow<'_> {
    /// The session for work in this queue.
    pub fn session(&self, queue: Option<&str>) -> (String, TezSessionSpec) {
        let spec = TezSessionSpec {
            working_directory: Some(self.directory.clone()),
            hadoop_user: self.user.clone(),
            queue: queue.map(str::to_owned),
            // Drivers need no master.
            idle_timeout: Span::try_from("1s".to_owned()).ok(),
            ..Default::default()
        };
        (shortened(&queue.map_or(self.name.clone(), |queue| format!("{}-{queue}", self.name)), 63), spec)
    }

    pub fn ancestry(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |workflow| workflow.parent)
    }
}

impl Importer<'_> {
    pub fn workflow(
        &self,
        root: &Element,
        place: &Place,
        mut properties: Properties,
        start: &Start,
    ) -> Result<Imported, Fault> {
        let version = root.namespace.strip_prefix("uri:oozie:workflow:").unwrap_or_default();
        if root.name != "workflow-app" || !VERSIONS.contains(&version) {
            return Err(root.fault("this is not a <workflow-app> of a schema from uri:oozie:workflow:0.1 to 1.0"));
        }
        self.findings.allow(root, &["name"], &NODES);
        self.leave_out_sla(root);
        let defaults = self.defaults(root, place)?;
        properties.add_defaults(&defaults, root)?;
        let own_name = Self::take_name(root, &mut properties, "wf:name")?;
        let name = label(start.name.unwrap_or(&own_name));
        let inherited =
            start.parent.filter(|_| start.inherits).map(|parent| parent.globals.clone()).unwrap_or_default();
        let workflow = Workflow {
            globals: inherited.into_iter().chain(root.optional("global")?).collect(),
            name: start.parent.map_or(name.clone(), |parent| parent.name.clone()),
            directory: start
                .parent
                .map(|it| it.directory.clone())
                .or(place.home.clone())
                .unwrap_or(self.context.folder.clone()),
            user: properties.value("user.name"),
            parent: start.parent,
            root,
            place,
            defaults,
        };
        let prefix = start.prefix.clone().unwrap_or(format!("{name}-"));
        let flow = Flow::of(root, &prefix, start.first, start.parent.is_some(), self.findings)?;
        let job =
            if start.parent.is_some() { format!("{}-{}", workflow.name, prefix.trim_end_matches('-')) } else { name };
        let mut imported = Imported { session: workflow.session(None), ..Default::default() };
        for step in flow.steps.iter().take_while(|_| !self.findings.is_spent()) {
            let functions = StepFunctions { flow: &flow, step, job: &job };
            imported
                .steps
                .extend(self.findings.take(self.steps_of(&workflow, &properties, &functions)).into_iter().flatten());
            imported.kills.extend((step.work == Work::Kill).then(|| step.name.clone()));
            if imported.steps.len() > MOST_STEPS {
                return Err(root.fault(format!("with its sub-workflows, it has more than {MOST_STEPS} steps")));
            }
        }
        if let Some(gate) = &flow.end {
            let step = Step::at_end(root);
            let functions = StepFunctions { flow: &flow, step: &step, job: &job };
            let mut scope = Scope::new(&properties, &functions);
            imported.end = Some(self.gated(pass(), gate, &mut scope, &workflow));
        }
        if start.parent.is_none() {
            if imported.steps.is_empty() && start.first.is_none() {
                imported.steps.push((format!("{prefix}end"), pass()));
            }
            self.refuse_cycles(root, &imported.steps);
        }
        Ok(imported)
    }

    pub fn defaults(&self, root: &Element, place: &Place) -> Result<Table, Fault> {
        self.read(root, &place.beside("config-default.xml"))?.as_ref().map_or(Ok(Table::new()), properties::table)
    }

    /// Keeps an application's name as the property `key`, and returns the part of it that is known before a run.
    pub fn take_name(root: &Element, properties: &mut Properties, key: &str) -> Result<String, Fault> {
        let pieces = Scope::new(properties, &NoFunctions).pieces(root, root.attribute("name")?);
        let known = pieces.iter().filter_map(|piece| properties::known(std::slice::from_ref(piece))).collect();
        properties.set_pieces(key, pieces);
        Ok(known)
    }

    pub fn leave_out_sla(&self, element: &Element) {
        if element.all("info").next().is_some() {
            self.findings.note("SLAs and their mails are left out. A schedule has `lateAfter`, and an alert for it.");
        }
    }

    /// Makes sure that the session is printed, unless the user has one. Returns the one to use.
    pub fn session(&self, (name, spec): (String, TezSessionSpec)) -> Option<Reference> {
        if let Some(own) = &self.context.options.session {
            if let Some(queue) = spec.queue {
                self.findings.note(format!(
                    "The workflow names the queue {queue}. Set that as spec.queue of the session {own}."
                ));
            }
            return Some(Reference { name: own.clone() });
        }
        self.sessions.borrow_mut().insert(name.clone(), spec);
        Some(Reference { name })
    }

    fn steps_of(
        &self,
        workflow: &Workflow,
        properties: &Properties,
        functions: &StepFunctions,
    ) -> Result<Vec<(String, TezDagSpec)>, Fault> {
        let (step, faults_before) = (functions.step, self.findings.count());
        let mut scope = Scope::new(properties, functions);
        let body = functions.flow.body_of(step.node).filter(|_| step.work == Work::Action);
        let calls = body.filter(|body| body.name == "sub-workflow");
        let spec = match (step.work, body) {
            (Work::Action, Some(body)) if calls.is_none() => {
                let job = scope.computed(functions.job_id());
                Action::new(self, workflow, step.element, body, &mut scope)?.spec(&job)?
            }
            (Work::Action, None) => return Err(step.element.fault("this action says nothing of what it does")),
            (Work::Kill, _) => fail(scope.text(step.element.allow(&["name"], &["message"])?.required("message")?)),
            (Work::Decide, _) => {
                let cases = exits(step.element)?;
                let tests = cases.iter().filter(|case| case.name == "case").enumerate();
                let choice = String::from_iter(tests.map(|(i, case)| format!("{} ? '{i}' : ", scope.test(case))));
                let expression = Some(format!("{choice}'{}'", cases.len() - 1));
                scope.parameters.insert("wf-case".into(), Parameter { expression, ..Default::default() });
                pass()
            }
            _ => pass(),
        };
        let spec = TezDagSpec { needs: step.needs(), ..self.gated(spec, &step.gate, &mut scope, workflow) };
        if self.findings.count() == faults_before {
            let name = &step.name;
            pipeline::check(name, &spec, &Base::unknown()).map_err(|faults| step.element.fault(faults.to_string()))?;
        }
        let mut steps = match calls {
            Some(body) => self.sub_workflow(workflow, &scope, step, body, spec)?,
            None => vec![(step.name.clone(), spec)],
        };
        for (_, spec) in &mut steps {
            spec.cancel_on.extend(step.cancel_on.iter().cloned());
        }
        Ok(steps)
    }

    fn gated(&self, mut spec: TezDagSpec, gate: &Gate, scope: &mut Scope, workflow: &Workflow) -> TezDagSpec {
        let conditions = Vec::from_iter(gate.choices.iter().map(|choice| condition(choice, scope)));
        spec.when = Some(conditions.join(" && ")).filter(|all| !all.is_empty());
        if scope.tests_paths && spec.session_ref.is_none() {
            spec.session_ref = self.session(workflow.session(None));
        }
        TezDagSpec {
            depends_on: gate.dependencies(),
            needs: gate.needs(),
            parameters: std::mem::take(&mut scope.parameters),
            ..spec
        }
    }

    fn refuse_cycles(&self, root: &Element, steps: &[(String, TezDagSpec)]) {
        let mut index = pipeline::Index::default();
        for (name, spec) in steps {
            let links = pipeline::Links::of(spec).into();
            index.put(name, Some(pipeline::StepState { links, status: &Default::default(), has_result: false }));
        }
        if let Some(step) = index.update_cycles().first() {
            self.findings.add(root.fault(format!("an expression of {step} reads a node that comes after it")));
        }
    }
}

/// That a decision takes one of the chosen cases.
fn condition(choice: &Choice, scope: &mut Scope) -> String {
    if let Some(step) = &choice.made_by {
        let cases = Vec::from_iter(choice.chosen.iter().map(|case| format!("'{case}'"))).join(", ");
        return format!("dags[{}].outputs['wf-case'] in [{cases}]", quote(step));
    }
    let (mut earlier, mut ways) = (Vec::new(), Vec::new());
    for (i, case) in choice.cases.iter().enumerate().take(choice.chosen.iter().max().map_or(0, |last| last + 1)) {
        let test = (case.name == "case").then(|| scope.test(case));
        if choice.chosen.contains(&i) {
            ways.push(Vec::from_iter(earlier.iter().chain(&test).cloned()).join(" && "));
        }
        earlier.extend(test.map(|test| format!("!{test}")));
    }
    if ways.len() == 1 { ways.concat() } else { format!("({})", ways.join(" || ")) }
}

pub fn pass() -> TezDagSpec {
    TezDagSpec { pass: Some(Default::default()), ..Default::default() }
}

pub fn fail(message: String) -> TezDagSpec {
    TezDagSpec { fail: Some(Fail { message }), ..Default::default() }
}

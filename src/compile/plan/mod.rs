//! Turns a DAG's spec into the request that a master runs. Pure.
//!
//! The plan holds only what the manifest says. The master fills in what depends on the session's settings, and checks
//! what only a JVM or a file system can tell.

mod driver;
mod edges;
mod endpoints;
mod managers;
mod payload;
mod steps;
mod topology;
mod vertices;

pub use driver::driver;
use prost::Message;
use tez_api::{CallerContext, Faults, Graph, Plan, Prepare, TezDagSpec, compact, plain};
use tez_proto::{PrepareStep, SubmitRequest, prepare_step::Step, submit_request, tez};
use topology::Topology;

use crate::{
    check,
    paths::{self, Base, Inputs},
};

/// Kubernetes stores no object above 1.5 MiB, and the status needs room too.
const SPEC_LIMIT: usize = 768 << 10;
/// Above any object that Kubernetes stores, once groups are spelt out, and below the master's message limit.
const COMPILED_LIMIT: usize = 32 << 20;

/// A long working directory is repeated in every relative path.
const PATHS_LIMIT: usize = 16 << 20;

/// Every fault in a spec of any kind, whose parameters have their values.
pub fn check(name: &str, spec: &TezDagSpec, base: &Base) -> Result<(), Faults> {
    match (spec.needs_master(), spec.pod_needs()) {
        (true, _) => compile(name, spec, base).map(drop),
        (false, Some(_)) => driver(name, 1, spec, base).map(drop),
        (false, None) => {
            let mut compiler = Compiler::new(spec, base)?;
            let given = [("files", !spec.files.is_empty()), ("prepare", !spec.prepare.is_empty())];
            compiler.forbid("spec", &given, "means nothing for `fail` and `pass`");
            compiler.faults.or(())
        }
    }
}

/// The request, less its key and deadline, or every fault in the spec.
pub fn compile(name: &str, spec: &TezDagSpec, base: &Base) -> Result<SubmitRequest, Faults> {
    let mut compiler = Compiler::new(spec, base)?;
    let plan = match (&spec.graph, &spec.plan) {
        (Some(graph), _) => Some(submit_request::Plan::Compiled(compiler.graph(name, graph))),
        (None, plan) => plan.as_ref().and_then(|plan| compiler.serialized(plan)),
    };
    let request = SubmitRequest { plan, ..compiler.common(spec) };
    compiler.faults.or(request)
}

fn path_count(spec: &TezDagSpec) -> usize {
    let mut count = spec.files.len() + spec.prepare.len();
    if let Some(driver) = &spec.driver {
        count += driver.files.len() + driver.lib.len();
    }
    count += spec.script.as_ref().map_or(0, |script| script.files.len() + script.lib.len()) + 2 * spec.fs.len();
    count += spec.wait_for.iter().flat_map(|wait| &wait.paths).flat_map(|entry| entry.lines()).count();
    for vertex in spec.graph.iter().flat_map(|graph| &graph.vertices) {
        let sources: usize = vertex.sources.iter().map(|source| source.paths.len()).sum();
        count += sources + vertex.files.len() + vertex.sinks.len();
    }
    count
}

struct Compiler<'a> {
    base: &'a Base,
    faults: Faults,
    inputs: Inputs,
}

impl<'a> Compiler<'a> {
    fn new(spec: &TezDagSpec, base: &'a Base) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let size = compact(spec).to_string().len();
        if size > SPEC_LIMIT {
            let advice = "put large payloads in `files`, or the whole plan behind `plan.uri`";
            faults.add("spec", format!("has {size} bytes as JSON; the limit is {SPEC_LIMIT}, so {advice}"));
            return Err(faults);
        }
        let count = |given: &[bool]| given.iter().filter(|is_set| **is_set).count();
        let places = count(&[spec.session_ref.is_some(), spec.session_selector.is_some(), spec.session.is_some()]);
        if places != 1 && spec.fail.is_none() && spec.pass.is_none() {
            faults.add("spec", "set exactly one of `sessionRef`, `sessionSelector` and `session`");
        }
        if let Some(session) = &spec.session {
            check::check_session(session, "spec.session", &mut faults);
        }
        if count(&[
            spec.graph.is_some(),
            spec.plan.is_some(),
            spec.driver.is_some(),
            spec.script.is_some(),
            spec.sql.is_some(),
            !spec.fs.is_empty(),
            spec.notify.is_some(),
            spec.fail.is_some(),
            spec.pass.is_some(),
        ]) != 1
        {
            faults.add(
                "spec",
                "set exactly one of `graph`, `plan`, `driver`, `script`, `sql`, `fs`, `notify`, `fail` and `pass`",
            );
        }
        let added = path_count(spec) * base.directory().map_or(0, |directory| directory.to_string().len());
        if added > PATHS_LIMIT {
            let limit = PATHS_LIMIT >> 20;
            faults.add("spec", format!("its paths, each with the working directory before it, are over {limit} MiB"));
            return Err(faults);
        }
        for (i, entry) in spec.wait_for.iter().flat_map(|wait| &wait.paths).enumerate() {
            for path in entry.lines().filter(|path| !path.is_empty()) {
                faults.take(format!("spec.waitFor.paths[{i}]"), base.resolve(path));
            }
        }
        Ok(Self { base, faults, inputs: Inputs::default() })
    }

    /// What every kind of work has. It comes after the graph, whose inputs `prepare` must leave.
    fn common(&mut self, spec: &TezDagSpec) -> SubmitRequest {
        check::check_not_owned(spec.config.keys(), "spec.config", &mut self.faults);
        let files = paths::files(&spec.files, self.base, "spec.files", &mut self.faults);
        let steps = spec.prepare.iter().enumerate();
        let prepare = steps.filter_map(|(i, step)| self.prepare(&format!("spec.prepare[{i}]"), step)).collect();
        SubmitRequest { files, config: plain(&spec.config), prepare, ..Default::default() }
    }

    fn graph(&mut self, name: &str, graph: &Graph) -> Vec<u8> {
        let Some(topology) = Topology::of(graph, &mut self.faults) else { return Vec::new() };
        let products = self.cartesian_products(graph, &topology);
        let edges = self.edges(graph, &products);
        let (groups, shared_sinks) = self.groups(graph);
        let mut vertices = self.vertices(graph, &topology, &products);
        let sink_copies = topology
            .members
            .iter()
            .zip(&shared_sinks)
            .flat_map(|(members, sinks)| sinks.iter().map(|sink| sink.encoded_len() * members.len()));
        let copied: usize = topology.links.iter().map(|link| edges[link.edge].encoded_len()).chain(sink_copies).sum();
        if copied > COMPILED_LIMIT {
            self.faults.add("spec.graph", format!("its plan would be over {} MiB", COMPILED_LIMIT >> 20));
            return Vec::new();
        }
        for (members, sinks) in topology.members.iter().zip(&shared_sinks) {
            for member in members.iter() {
                vertices[*member].sinks.extend(sinks.iter().cloned());
            }
        }
        let mut links = Vec::new();
        for (id, link) in topology.links.iter().enumerate() {
            let id = id.to_string();
            vertices[link.from].edges_out.push(id.clone());
            vertices[link.to].edges_in.push(id.clone());
            links.push(tez::Edge { id, from: vertices[link.from].name.clone(), ..edges[link.edge].clone() });
        }
        let plan = tez::Dag {
            name: name.to_owned(),
            // Tez numbers vertices by their place in the plan, and its scheduler expects sources first.
            vertices: topology.order.iter().map(|i| std::mem::take(&mut vertices[*i])).collect(),
            edges: links,
            config: Some(tez::Configuration::default()),
            groups,
            caller: graph.caller_context.as_ref().map(|caller| self.caller(caller)),
        };
        plan.encode_to_vec()
    }

    fn caller(&mut self, caller: &CallerContext) -> tez::CallerContext {
        let CallerContext { context, id, kind, blob } = caller.clone();
        if context.is_empty() || id.is_some() != kind.is_some() || [&id, &kind].contains(&&Some(String::new())) {
            self.faults.add("spec.graph.callerContext", "needs a `context`, and both or neither of `id` and `type`");
        }
        tez::CallerContext { context: Some(context), id, kind, blob }
    }

    fn serialized(&mut self, plan: &Plan) -> Option<submit_request::Plan> {
        match (&plan.base64, &plan.uri) {
            (Some(text), None) => {
                self.faults.take("spec.plan.base64", payload::base64(text)).map(submit_request::Plan::Serialized)
            }
            (None, Some(uri)) => {
                let location = self.faults.take("spec.plan.uri", self.base.resolve(uri))?;
                Some(submit_request::Plan::Uri(location.to_string()))
            }
            _ => self.faults.take("spec.plan", Err("set exactly one of `base64` and `uri`".into())),
        }
    }

    fn prepare(&mut self, field: &str, step: &Prepare) -> Option<PrepareStep> {
        let step = match (&step.delete, &step.mkdir) {
            (Some(path), None) => {
                let checked = self.base.resolve_for_delete(path, &self.inputs);
                Step::Delete(self.faults.take(format!("{field}.delete"), checked)?.to_string())
            }
            (None, Some(path)) => {
                Step::Mkdir(self.faults.take(format!("{field}.mkdir"), self.base.resolve(path))?.to_string())
            }
            _ => return self.faults.take(field, Err("set exactly one of `delete` and `mkdir`".into())),
        };
        Some(PrepareStep { step: Some(step) })
    }

    /// Notes each of these fields that is set although it means nothing here.
    fn forbid(&mut self, field: &str, fields: &[(&str, bool)], why: &str) {
        for (name, _) in fields.iter().filter(|(_, is_set)| *is_set) {
            self.faults.add(format!("{field}.{name}"), why);
        }
    }
}

#[cfg(test)]
mod tests;

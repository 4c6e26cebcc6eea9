use std::sync::Arc;

use serde_json::{Value, from_value, json};
use tez_api::DagStatus;

use super::*;

fn spec(mut fields: Value) -> TezDagSpec {
    fields["pass"] = json!({});
    from_value(fields).unwrap()
}

fn put(index: &mut Index, name: &str, fields: Value, status: Value) -> Vec<String> {
    let status: DagStatus = from_value(status).unwrap();
    let state =
        StepState { links: Arc::new(Links::of(&spec(fields))), status: &status, has_result: status.is_finished() };
    let mut changed = index.put(name, Some(state));
    changed.extend(index.update_cycles().into_iter().filter(|other| other != name));
    changed.into_iter().collect()
}

fn after(names: &[&str]) -> Value {
    json!({"dependsOn": Vec::from_iter(names.iter().map(|name| json!({"name": name})))})
}

/// The verdict on a step, among one DAG of each ending and one that is running.
fn judge(fields: Value) -> String {
    let mut index = Index::default();
    put(&mut index, "it", fields.clone(), json!({}));
    for phase in ["Succeeded", "Failed", "Killed", "Skipped", "Running"] {
        let status = json!({"phase": phase, "revision": 1, "attempts": 1, "message": "m", "outputs": {"k": "v"}, "counters": {"g": {"n": 7}}});
        put(&mut index, &phase.to_lowercase(), json!({}), status);
    }
    let spec = spec(fields);
    match verdict(&spec, spec.revision(), &index.dependencies("it"), &Default::default(), Default::default()) {
        Verdict::Go(values) => format!("Go {values:?}"),
        Verdict::Wait(why) | Verdict::Skip(why) | Verdict::Refuse(why) => format!("{}: {}", why.reason, why.message),
        Verdict::Look(_) => "Look".into(),
    }
}

#[test]
fn each_outcome_is_met_by_its_phases_and_a_skip_passes_down() {
    let met = |outcome: &str| {
        ["succeeded", "failed", "killed", "skipped"]
            .map(|name| judge(json!({"dependsOn": [{"name": name, "outcome": outcome}]})) == "Go {}")
    };
    assert_eq!(met("Succeeded"), [true, false, false, false]);
    assert_eq!(met("Failed"), [false, true, true, false]);
    assert_eq!(met("Finished"), [true, true, true, false]);
}

#[test]
fn all_and_any_decide_as_soon_as_they_can() {
    let any = |names: &[&str]| judge(json!({"needs": "Any", "dependsOn": after(names)["dependsOn"]}));
    assert_eq!(judge(after(&["succeeded", "running"])), "WaitingForDependency: waiting for DAG running");
    assert_eq!(judge(after(&["running", "failed"])), "DependencyNotMet: DAG failed is Failed, not Succeeded");
    assert_eq!(judge(after(&["running", "lost"])), "DependencyNotFound: there is no TezDag named lost");
    assert_eq!(any(&["running", "succeeded"]), "Go {}");
    assert!(
        any(&["failed", "running"]).starts_with("Waiting")
            && any(&["failed", "skipped"]).starts_with("DependencyNotMet")
    );
}

#[test]
fn no_step_runs_on_an_earlier_revisions_result() {
    let output = json!({"p": {"fromOutput": {"dag": "succeeded", "key": "k"}}});
    for fields in [
        json!({"revision": 2, "dependsOn": [{"name": "succeeded"}]}),
        json!({"revision": 2, "when": "dags['succeeded'].phase == 'Succeeded'"}),
        json!({"revision": 2, "parameters": output}),
    ] {
        assert!(judge(fields).contains("revision 2 of DAG succeeded, which has only finished 1"));
    }
    let any = json!({"revision": 2, "parameters": output, "dependsOn": [{"name": "succeeded", "anyRevision": true}]});
    assert_eq!(judge(any), r#"Go {"p": "v"}"#);
}

#[test]
fn expressions_see_results_and_name_their_faults() {
    let when = |text: &str| judge(json!({"when": text, "parameters": {"p": {"value": 3}}}));
    let all = "dags.succeeded.outputs.k == 'v' && dags['failed'].counters.g.n + 1 > 7 && dags.killed.message == 'm' && parameters.p == '3'";
    assert!(when(all).starts_with("Go") && when("revision == 2").starts_with("ConditionFalse"));
    assert_eq!(when("dags.succeeded.outputs.day == ''"), "BadExpression: when: No such key: day");
    assert_eq!(when("'yes'"), "BadExpression: when: it must give true or false");
    assert_eq!(
        judge(json!({"parameters": {"p": {"fromOutput": {"dag": "succeeded", "key": "day"}}}})),
        "OutputNotFound: parameters.p: DAG succeeded has no output `day`; it has [k]"
    );
}

#[test]
fn an_expression_past_the_limits_is_refused() {
    let fault = |text: &str| Expression::parse(text).err().unwrap_or_default();
    assert!(fault("[1].map(x, x + x) == []").contains("macros") && fault("size(dags) > 0").contains("in quotes"));
    assert!(fault("dag.a").contains("did you mean `dags`") && fault("1 +").starts_with("is not CEL"));
    for deep in
        ["(".repeat(4000) + "1" + &")".repeat(4000), "1+".repeat(4000) + "1", "!".repeat(40_000), "[".repeat(8000)]
    {
        assert_ne!(fault(&deep), "");
    }
    let long = "false ? 1 : ".repeat(60) + "2";
    assert_eq!(
        Expression::parse(&long).unwrap().evaluate(&json!({}), &Default::default(), &Budget::default()).ok(),
        Some(cel::Value::Int(2))
    );
}

#[test]
fn a_cycle_is_named_in_any_order_until_it_is_broken() {
    let mut index = Index::default();
    put(&mut index, "a", after(&["b"]), json!({}));
    put(&mut index, "c", json!({"when": "dags.a.phase == ''"}), json!({}));
    assert_eq!(put(&mut index, "b", after(&["c"]), json!({})), ["a", "c"]);
    assert_eq!(index.dependencies("c").cycle, ["c", "a", "b", "c"]);
    assert!(put(&mut index, "a", json!({}), json!({})).contains(&"c".to_owned()));
    assert!(["a", "b", "c"].iter().all(|name| index.dependencies(name).cycle.is_empty()));
    put(&mut index, "own", after(&["own"]), json!({}));
    assert_eq!(index.dependencies("own").cycle, ["own", "own"]);
}

#[test]
fn a_result_is_needed_until_its_last_waiter_has_finished() {
    let (mut index, done) = (Index::default(), json!({"phase": "Succeeded", "revision": 1}));
    put(&mut index, "a", json!({}), done.clone());
    for waiter in ["b", "c"] {
        put(&mut index, waiter, after(&["a"]), json!({}));
    }
    put(&mut index, "b", after(&["a"]), done);
    assert!(index.is_needed("a"));
    index.put("c", None);
    assert!(!index.is_needed("a"));
}

#[test]
fn counters_are_kept_only_while_a_step_reads_them() {
    let (mut index, done) =
        (Index::default(), json!({"phase": "Succeeded", "revision": 1, "counters": {"g": {"n": 7}}}));
    let reader = json!({"when": "dags.a.counters.g.n == 7"});
    let judge = |index: &Index| {
        verdict(&spec(reader.clone()), 1, &index.dependencies("b"), &Default::default(), Default::default())
    };
    put(&mut index, "a", json!({}), done.clone());
    assert_eq!(put(&mut index, "b", reader.clone(), json!({})), ["a"]);
    assert!(index.wants("a") && matches!(judge(&index), Verdict::Wait(_)));
    assert_eq!(put(&mut index, "a", json!({}), done.clone()), ["b"]);
    assert!(!index.wants("a") && matches!(judge(&index), Verdict::Go(_)));
    put(&mut index, "b", reader.clone(), done);
    put(&mut index, "b", reader.clone(), json!({}));
    assert!(index.wants("a"));
}

#[test]
fn a_value_stays_one_value() {
    let hostile = "\"}, \"x\": [$(p)]\n- $$(";
    let given = spec(json!({"config": {"$(p)": "<$(p)> $$(p) $x"}}));
    let filled = substituted(&given, &Values::from([("p".into(), hostile.into())])).unwrap();
    assert_eq!(json!(filled.config), json!({"$(p)": format!("<{hostile}> $(p) $x")}));
    let literal = spec(json!({"config": {"k": escaped(hostile)}}));
    assert_eq!(substituted(&literal, &Values::new()).unwrap().config["k"].0, hostile);
    let bomb = spec(json!({"config": {"k": "$(p)".repeat(1000)}}));
    assert!(substituted(&bomb, &Values::from([("p".into(), "x".repeat(1000))])).is_err());
}

#[test]
fn no_value_widens_a_delete() {
    let allowed = |path: &str, value: &str| {
        substituted(&spec(json!({"prepare": [{"delete": path}]})), &Values::from([("p".into(), value.into())])).is_ok()
    };
    for value in ["", " ", ".", "..", "/", "//", "./", "a/..", "../b", "./x", " / "] {
        assert!(["out/$(p)", "$(p)/tmp", "out/.$(p)"].iter().all(|path| !allowed(path, value)), "{value:?}");
    }
    assert!(allowed("out/$(p)", "2026/01.x") && allowed("$(p)", "/data/out"));
}

#[test]
fn a_steps_expressions_share_one_budget_that_no_form_of_work_escapes() {
    let with_long = |when: &str| judge(json!({"when": when, "parameters": {"a": {"value": "A,".repeat(30_000)}}}));
    let many = |term: &str, join: &str| vec![format!("({})", [term; 10].join(join)); 10].join(join);
    for costly in [
        "replaceAll(parameters.a, '.*[^A-Z,]|[A-Z]', 'x') != ''".to_owned(),
        "replaceAll(parameters.a, '.*[^A-Z,]|[A-Z]', 'x') != '' || true".to_owned(),
        format!("size({}) > 0", many("parameters.a", "+")),
        format!("size({}) > 0", many("parameters['' + 'a']", "+")),
        many("periods('2026-01-01', '1h', 'UTC', 0, 9000, '', '') == ''", "&&"),
    ] {
        assert!(with_long(&costly).contains("more than 4 MiB of text"), "{costly}");
    }
    for cheap in ["replaceAll(parameters.a, ',', '') != ''", "replaceAll(parameters.a, '[A,]+', 'x') == 'x'"] {
        assert!(with_long(cheap).starts_with("Go"), "{cheap}");
    }
    let each = json!({"expression": format!("string(size({}))", ["parameters.a"; 30].join("+"))});
    let parameters = json!({"a": {"value": "A".repeat(60_000)}, "b": each, "c": each, "d": each});
    assert!(judge(json!({"parameters": parameters})).starts_with("BadExpression: parameters.d:"));
}

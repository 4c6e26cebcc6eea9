//! CEL without loops. What an expression reads and what its functions do is counted against a budget.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock, mpsc},
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::ast::{EntryExpr, Expr, LiteralValue, operators},
    extractors::Arguments,
};
use tez_api::{PathFacts, nearest};

use super::{
    Budget,
    functions::{self, PATH_TESTS},
};

const LONGEST: usize = 32 << 10;
const DEEPEST: u16 = 64;
const VARIABLES: [&str; 7] = ["dags", "parameters", "revision", "runId", "now", "nominalTime", "runTime"];
/// The parser's frames are large, above all in a debug build.
const STACK: usize = 32 << 20;

/// None of these gives much more than it takes, which `replace` and `format` could.
const FUNCTIONS: [&str; 15] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "int",
    "double",
    "string",
    "bool",
    "trim",
    "lowerAscii",
    "upperAscii",
    "substring",
    "indexOf",
    "orValue",
    "hasValue",
];

static STANDARD: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut standard = Env::stdlib();
    // It fails only if it is added twice.
    _ = standard.add_extension(cel::extensions::strings);
    Arc::new(standard)
});

pub struct Expression {
    tree: IdedExpr,
    /// The names that it looks up in `dags`.
    pub steps: BTreeSet<String>,
    pub tests_paths: bool,
}

/// What is known of the paths that expressions test.
pub type KnownPaths = BTreeMap<String, PathFacts>;

pub enum Unresolved {
    /// It has a value only once somebody has looked at these.
    Paths(BTreeSet<String>),
    Error(String),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > LONGEST {
            return Err(format!("has {} bytes; the limit is {LONGEST}", text.len()));
        }
        let tree = on_own_stack(|| {
            STANDARD.parser().enable_optional_syntax(true).max_recursion_depth(DEEPEST).parse(text).map_err(|all| {
                let first = all.errors.first().map(|error| format!("at column {}: {}", error.pos.1, error.msg));
                format!("is not CEL, {}", first.unwrap_or_default())
            })
        })?;
        let (mut steps, mut tests_paths) = (BTreeSet::new(), false);
        gather(&tree, &mut steps, &mut tests_paths)?;
        Ok(Self { tree, steps, tests_paths })
    }

    /// `variables` is an object with a field for each.
    pub fn evaluate(
        &self,
        variables: &serde_json::Value,
        known: &KnownPaths,
        budget: &Budget,
    ) -> Result<Value, Unresolved> {
        budget.spend(bytes_read(&self.tree, variables)).map_err(Unresolved::Error)?;
        let (ask, asked) = mpsc::channel();
        let value = on_own_stack(|| {
            let mut context = Context::with_env(STANDARD.clone());
            for name in VARIABLES.into_iter().filter(|name| !variables[name].is_null()) {
                let value = match name {
                    "dags" => value_of(&self.steps.iter().map(|step| (step, variables[name][step].clone())).collect()),
                    _ => value_of(&variables[name]),
                };
                context.add_variable_from_value(name, value);
            }
            for name in functions::NAMES {
                let budget = budget.clone();
                let function = move |Arguments(arguments): Arguments| {
                    functions::call(name, &arguments, &budget)
                        .map_err(|error| ExecutionError::function_error(name, error))
                };
                context.add_function(name, function).map_err(|error| error.to_string())?;
            }
            for name in PATH_TESTS {
                let (known, ask) = (known.clone(), ask.clone());
                let test = move |path: Arc<String>| {
                    let value = known.get(&*path).map(|facts| functions::test_path(name, facts));
                    if value.is_none() {
                        _ = ask.send(path.to_string());
                    }
                    value.ok_or_else(|| ExecutionError::function_error(name, "nobody has looked yet"))
                };
                context.add_function(name, test).map_err(|error| error.to_string())?;
            }
            context.resolve(&self.tree).map_err(|error| error.to_string())
        });
        budget.spend(0).map_err(Unresolved::Error)?;
        let unknown = BTreeSet::from_iter(asked.try_iter());
        value.map_err(|error| if unknown.is_empty() { Unresolved::Error(error) } else { Unresolved::Paths(unknown) })
    }
}

/// A panic in the library ends there too, and not in the operator.
fn on_own_stack<T: Send>(job: impl FnOnce() -> Result<T, String> + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, job);
        thread.map_err(|error| error.to_string())?.join().map_err(|_| "cannot be evaluated".to_owned())?
    })
}

/// Serde would make a counter a `uint`, which CEL does not add to a plain number.
fn value_of(json: &serde_json::Value) -> Value {
    match json {
        serde_json::Value::Object(fields) => std::collections::HashMap::<String, Value>::from_iter(
            fields.iter().map(|(name, field)| (name.clone(), value_of(field))),
        )
        .into(),
        serde_json::Value::String(text) => text.as_str().into(),
        other => other.as_i64().map_or(Value::Null, Value::Int),
    }
}

fn gather(tree: &IdedExpr, steps: &mut BTreeSet<String>, tests_paths: &mut bool) -> Result<(), String> {
    let known = || FUNCTIONS.into_iter().chain(functions::NAMES).chain(PATH_TESTS);
    *tests_paths |= matches!(&tree.expr, Expr::Call(call) if PATH_TESTS.contains(&call.func_name.as_str()));
    let is_dags = |tree: &IdedExpr| matches!(&tree.expr, Expr::Ident(name) if name == "dags");
    let inner: Vec<&IdedExpr> = match &tree.expr {
        Expr::Select(select) if is_dags(&select.operand) => {
            steps.insert(select.field.clone());
            Vec::new()
        }
        Expr::Call(call)
            if let [map, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }] = &call.args[..]
                && call.func_name == operators::INDEX
                && is_dags(map) =>
        {
            steps.insert(name.inner().to_owned());
            Vec::new()
        }
        Expr::Ident(name) if name == "dags" => return Err("name each step in quotes, as in dags['pick-day']".into()),
        Expr::Ident(name) if !VARIABLES.contains(&name.as_str()) => {
            return Err(format!("there is no variable `{name}`{}", nearest(name, VARIABLES)));
        }
        Expr::Call(call)
            if call.func_name.starts_with(char::is_alphabetic) && known().all(|name| name != call.func_name) =>
        {
            return Err(format!("there is no function `{}`{}", call.func_name, nearest(&call.func_name, known())));
        }
        Expr::Comprehension(_) | Expr::Struct(_) => {
            return Err("messages and the macros all, exists, filter and map are not available".into());
        }
        _ => parts(tree),
    };
    inner.into_iter().try_for_each(|tree| gather(tree, steps, tests_paths))
}

fn parts(tree: &IdedExpr) -> Vec<&IdedExpr> {
    match &tree.expr {
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => Vec::from_iter(map.entries.iter().flat_map(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
            EntryExpr::StructField(field) => vec![&field.value],
        })),
        _ => Vec::new(),
    }
}

/// The size of all that an expression takes from its variables. A short one could name a long value over and over.
fn bytes_read(tree: &IdedExpr, variables: &serde_json::Value) -> usize {
    match look_up(tree, variables) {
        Some(value) => size_of(value),
        None => parts(tree).into_iter().map(|part| bytes_read(part, variables)).sum(),
    }
}

/// The value of a plain reference, such as `dags['a'].outputs.day`.
fn look_up<'a>(tree: &IdedExpr, variables: &'a serde_json::Value) -> Option<&'a serde_json::Value> {
    match &tree.expr {
        Expr::Ident(name) => Some(&variables[name]),
        Expr::Select(select) => Some(&look_up(&select.operand, variables)?[&select.field]),
        Expr::Call(call)
            if let [map, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }] = &call.args[..]
                && [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT]
                    .contains(&call.func_name.as_str()) =>
        {
            Some(&look_up(map, variables)?[name.inner()])
        }
        _ => None,
    }
}

fn size_of(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Object(fields) => fields.iter().map(|(name, field)| name.len() + size_of(field)).sum(),
        other => other.as_str().map_or(1, str::len),
    }
}

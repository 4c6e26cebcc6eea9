//! The pages that come from history alone.

use axum::{
    Extension,
    extract::{Path, Query},
    http::StatusCode,
};
use serde::Deserialize;
use tez_proto::Record;

use super::{Failure, Page, Reply, Trouble, Viewer, not_found};
use crate::{
    Grouping, Search, since,
    text::brief,
    view::{self, Block, Cell, Field, link},
};

const PAGE: usize = 50;
const TABS: [&str; 5] = ["Overview", "Timeline", "Tasks", "Counters", "Logs"];

/// All that any of these pages takes in its query.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Choices {
    pub namespace: String,
    text: String,
    user: String,
    phase: String,
    since: String,
    page: u16,
    tab: String,
    vertex: String,
    attempt: String,
    a: String,
    b: String,
}

impl Choices {
    fn search(&self) -> Result<Search, Trouble> {
        let since = if self.since.is_empty() { Ok(0) } else { since(&self.since) };
        Ok(Search {
            namespace: self.namespace.clone(),
            text: self.text.clone(),
            user: self.user.trim().to_owned(),
            phase: self.phase.clone(),
            since: since.map_err(|message| Trouble(Failure(StatusCode::BAD_REQUEST, message)))?,
            ..Default::default()
        })
    }

    /// While history is down, it takes any text.
    pub async fn namespace_field(&self, viewer: &Viewer) -> Field {
        let known = viewer.history.namespaces().await.unwrap_or_default();
        let mut field = choice("namespace", "Namespace", &self.namespace, known.iter().map(|name| (&**name, &**name)));
        if known.is_empty() {
            field.choices.clear();
        }
        field
    }
}

/// The empty value stands for all, and one that a link brings is always among the choices.
fn choice<'a>(
    name: &'static str,
    label: &'static str,
    value: &str,
    choices: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Field {
    let all = [("", "All")].into_iter().chain(choices);
    let mut choices = Vec::from_iter(all.map(|(value, label)| (value.to_owned(), label.to_owned())));
    if choices.iter().all(|(known, _)| known != value) {
        choices.push((value.to_owned(), value.to_owned()));
    }
    Field { name, label, value: value.to_owned(), choices }
}

fn since_field(value: &str) -> Field {
    choice("since", "Ended in the last", value, [("1h", "hour"), ("24h", "day"), ("7d", "week"), ("30d", "30 days")])
}

pub async fn runs(Extension(viewer): Extension<Viewer>, Query(it): Query<Choices>) -> Reply {
    let page = usize::from(it.page);
    let search = Search { offset: (page * PAGE) as u32, limit: PAGE as u32 + 1, ..it.search()? };
    let mut runs = viewer.history.search(&search).await?;
    let query = [
        ("text", &*it.text),
        ("namespace", &it.namespace),
        ("user", &it.user),
        ("phase", &it.phase),
        ("since", &it.since),
    ];
    let to_page = |page: usize| link("/runs", &[&query[..], &[("page", &page.to_string())]].concat());
    let pager = view::runs::pager(page, runs.len() > PAGE, to_page);
    runs.truncate(PAGE);
    let filters = Block::Filters(vec![
        Field { name: "text", label: "Name, id, SQL or error", value: it.text.clone(), choices: Vec::new() },
        Field { name: "user", label: "User", value: it.user.clone(), choices: Vec::new() },
        it.namespace_field(&viewer).await,
        choice("phase", "Phase", &it.phase, ["Succeeded", "Failed", "Killed", "Skipped"].map(|phase| (phase, phase))),
        since_field(&it.since),
    ]);
    let blocks = vec![filters, view::runs::table("The newest first", &runs), pager];
    Ok(Page { section: "/runs", title: "Runs".into(), blocks, is_live: false })
}

async fn find(viewer: &Viewer, id: &str) -> Result<Record, Trouble> {
    viewer.history.find(None, id).await?.ok_or_else(|| not_found(format!("History has no run {id} that you may see.")))
}

pub async fn run(Extension(viewer): Extension<Viewer>, Path(id): Path<String>, Query(it): Query<Choices>) -> Reply {
    let record = find(&viewer, &id).await?;
    let run = &record.summary;
    let current = TABS.into_iter().find(|tab| tab.eq_ignore_ascii_case(&it.tab)).unwrap_or(TABS[0]);
    let tab = |name: &str| {
        (Cell::of(name).to(link(&view::run::path(run), &[("tab", &name.to_lowercase())])), name == current)
    };
    let mut tabs = Vec::from(TABS.map(tab));
    if run.is_tez_dag && viewer.client.is_some() {
        tabs.push((Cell::of("The TezDag now").to(format!("/dags/{}/{}", run.namespace, run.name)), false));
    }
    let mut blocks = vec![view::run::tiles(run), Block::Tabs(tabs)];
    blocks.extend(match current {
        "Timeline" => vec![view::run::timeline(&record.details)],
        "Tasks" => view::run::tasks(&record, &it.vertex, it.page.into()),
        "Counters" => vec![view::run::counters(&record.details, &it.vertex, &it.attempt)],
        "Logs" => view::run::logs(&record),
        _ => view::run::overview(&record, &viewer.history.earlier(run).await?),
    });
    Ok(Page { section: "/runs", title: brief(&run.name, 100), blocks, is_live: false })
}

pub async fn compare(Extension(viewer): Extension<Viewer>, Query(it): Query<Choices>) -> Reply {
    let field = |name, label, value: &String| Field { name, label, value: value.clone(), choices: Vec::new() };
    let mut blocks =
        vec![Block::Filters(vec![field("a", "The first run's id", &it.a), field("b", "The second's", &it.b)])];
    if !it.a.is_empty() && !it.b.is_empty() {
        blocks
            .extend(view::run::side_by_side([&find(&viewer, it.a.trim()).await?, &find(&viewer, it.b.trim()).await?]));
    }
    Ok(Page { section: "/runs", title: "Two runs".into(), blocks, is_live: false })
}

pub async fn usage(Extension(viewer): Extension<Viewer>, Query(it): Query<Choices>) -> Reply {
    let search = it.search()?;
    let sums = async |by: Grouping| viewer.history.usage(&Search { by, ..search.clone() }).await;
    let (days, users, queues) = tokio::try_join!(sums(Grouping::Day), sums(Grouping::User), sums(Grouping::Queue))?;
    let mut blocks = vec![Block::Filters(vec![it.namespace_field(&viewer).await, since_field(&it.since)])];
    blocks.extend(view::runs::totals(&days));
    blocks.extend([view::runs::usage(Grouping::User, &users), view::runs::usage(Grouping::Queue, &queues)]);
    Ok(Page { section: "/usage", title: "Usage".into(), blocks, is_live: false })
}

//! The database. One set of queries serves SQLite and PostgreSQL.

use std::path::Path;

use anyhow::{Context, Result};
use sqlx::{
    AnyPool, Arguments, AssertSqlSafe, Row, SqlSafeStr,
    any::{AnyArguments, AnyPoolOptions, AnyRow},
    migrate::{Migration, MigrationType, Migrator},
};
use tez_api::{RunSummary, Time};
use tez_proto::RunRecord;

use crate::query::{Grouping, MOST_RUNS, Search, UsageRow};

/// A released migration is never edited, since its checksum is stored.
const MIGRATIONS: [(&str, &str); 1] = [("runs", include_str!("migrations/1-runs.sql"))];
/// What a run's row and its entries in the indexes take, beside its record.
const OVERHEAD: usize = 1000;
const DAY_MILLIS: i64 = 24 * 3600 * 1000;

#[derive(Clone)]
pub struct Store(AnyPool);

/// The namespaces that somebody may read, or `None` for all.
pub type Scope = Option<Vec<String>>;

pub struct Limits {
    pub days: u32,
    pub bytes: i64,
}

/// A WHERE clause. Every value in it is an argument.
#[derive(Default)]
struct Filter {
    conditions: Vec<String>,
    arguments: AnyArguments,
}

impl Store {
    pub async fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new().max_connections(4).connect(url).await.context("cannot open the database")?;
        if url.starts_with("sqlite:") {
            // Readers and the writer then do not wait for each other.
            sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&pool).await?;
        }
        let migrations = MIGRATIONS.iter().zip(1..).map(|((name, sql), version)| {
            Migration::new(version, (*name).into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        // After a rollback, the database has migrations that this release does not know. They only ever add.
        Migrator::with_migrations(migrations.collect()).set_ignore_missing(true).run(&pool).await?;
        Ok(Self(pool))
    }

    pub async fn open_file(file: &Path) -> Result<Self> {
        let path = file.to_str().context("its path is not UTF-8")?;
        Self::open(&format!("sqlite://{}?mode=rwc", askama::filters::urlencode(path)?)).await
    }

    /// A run that is there already stays as it is.
    pub async fn add(&self, records: &[RunRecord]) -> Result<()> {
        let mut transaction = self.0.begin().await?;
        for record in records {
            let Ok(run) = serde_json::from_str::<RunSummary>(&record.summary) else {
                tracing::warn!("a record does not decode, and is left out");
                continue;
            };
            let RunSummary { id, namespace, name, user, dag_id, application_id, query_id, .. } = &run;
            let words = [name, user, dag_id, application_id, query_id, &run.reason, &run.message, &run.sql];
            let words = words.map(|text| text.to_lowercase().replace('\0', " ")).join("\n");
            let bytes = OVERHEAD + words.len() + record.summary.len() + record.details.len();
            let mut row = sqlx::query(
                "INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
                 ON CONFLICT DO NOTHING",
            );
            let place = [id, namespace, name, user, &run.queue, &run.session, &run.phase];
            for text in place.into_iter().chain([dag_id, application_id, query_id, &run.work, &run.schedule]) {
                row = row.bind(key(text));
            }
            // The bound keeps sums from overflowing.
            let millis = |seconds: f64| (seconds * 1000.0).clamp(0.0, 1e13) as i64;
            row = row.bind(words).bind(run.finish_time.0.as_millisecond());
            row = row.bind(millis(run.core_seconds)).bind(millis(run.memory_gib_seconds)).bind(bytes as i64);
            if row.execute(&mut *transaction).await?.rows_affected() > 0 {
                let whole = sqlx::query("INSERT INTO records VALUES ($1, $2, $3)");
                whole.bind(key(id)).bind(&record.summary).bind(&record.details).execute(&mut *transaction).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    /// The newest first.
    pub async fn search(&self, search: &Search, scope: &Scope) -> Result<Vec<RunSummary>> {
        let (limit, offset) = (search.limit.clamp(1, MOST_RUNS), search.offset);
        let rows = self.select(search, scope, |filter| {
            format!(
                "SELECT summary FROM records JOIN (SELECT id, finish_millis FROM runs WHERE {filter}
                 ORDER BY finish_millis DESC, id LIMIT {limit} OFFSET {offset}) found USING (id)
                 ORDER BY finish_millis DESC, id"
            )
        });
        rows.await?.iter().map(|row| Ok(serde_json::from_str(&row.try_get::<String, _>(0)?)?)).collect()
    }

    /// The newest run that the search finds.
    pub async fn record(&self, search: &Search, scope: &Scope) -> Result<Option<RunRecord>> {
        let rows = self.select(search, scope, |filter| {
            format!(
                "SELECT summary, details FROM records
                 WHERE id = (SELECT id FROM runs WHERE {filter} ORDER BY finish_millis DESC, id LIMIT 1)"
            )
        });
        rows.await?.pop().map(|row| Ok(RunRecord { summary: row.try_get(0)?, details: row.try_get(1)? })).transpose()
    }

    /// Days come in their order, and all else by its use of cores.
    pub async fn usage(&self, search: &Search, scope: &Scope) -> Result<Vec<UsageRow>> {
        let (name, order) = match search.by {
            Grouping::User => ("end_user".to_owned(), "4 DESC, 1"),
            Grouping::Queue => ("queue".to_owned(), "4 DESC, 1"),
            Grouping::Namespace => ("namespace".to_owned(), "4 DESC, 1"),
            Grouping::Day => (format!("finish_millis / {DAY_MILLIS}"), "1"),
        };
        let rows = self.select(search, scope, |filter| {
            format!(
                "SELECT {name}, COUNT(*), COUNT(CASE WHEN phase IN ('Failed', 'Killed') THEN 1 END),
                 CAST(SUM(core_millis) AS BIGINT), CAST(SUM(gib_millis) AS BIGINT)
                 FROM runs WHERE {filter} GROUP BY 1 ORDER BY {order} LIMIT {MOST_RUNS}"
            )
        });
        let read = |row: &AnyRow| {
            let seconds = |column: usize| row.try_get::<i64, _>(column).map(|millis| millis as f64 / 1000.0);
            let name = match search.by {
                Grouping::Day => Time::from_millis(row.try_get::<i64, _>(0)? * DAY_MILLIS).0.strftime("%F").to_string(),
                _ => row.try_get(0)?,
            };
            let (runs, failed) = (row.try_get(1)?, row.try_get(2)?);
            Ok(UsageRow { name, runs, failed, core_seconds: seconds(3)?, memory_gib_seconds: seconds(4)? })
        };
        rows.await?.iter().map(read).collect()
    }

    pub async fn namespaces(&self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar("SELECT DISTINCT namespace FROM runs ORDER BY 1").fetch_all(&self.0).await?)
    }

    /// Room is made in the namespace that takes most, so that one tenant's runs do not push out another's few.
    pub async fn prune(&self, limits: &Limits, now: Time) -> Result<()> {
        let oldest = now.0.as_millisecond() - i64::from(limits.days) * DAY_MILLIS;
        sqlx::query("DELETE FROM runs WHERE finish_millis < $1").bind(oldest).execute(&self.0).await?;
        let by_namespace = "SELECT CAST(SUM(bytes) AS BIGINT), namespace FROM runs GROUP BY namespace";
        let mut sizes: Vec<(i64, String)> = sqlx::query_as(by_namespace).fetch_all(&self.0).await?;
        while sizes.iter().map(|(bytes, _)| bytes).sum::<i64>() > limits.bytes
            && let Some((bytes, namespace)) = sizes.iter_mut().max()
        {
            let one =
                "DELETE FROM runs WHERE id = (SELECT id FROM runs WHERE namespace = $1 ORDER BY finish_millis LIMIT 1)
                       RETURNING bytes";
            let freed: Option<i64> = sqlx::query_scalar(one).bind(&*namespace).fetch_optional(&self.0).await?;
            *bytes -= freed.unwrap_or(*bytes);
        }
        Ok(())
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(sqlx::query("SELECT 1").execute(&self.0).await.map(drop)?)
    }

    async fn select(&self, search: &Search, scope: &Scope, sql: impl Fn(&str) -> String) -> Result<Vec<AnyRow>> {
        let Filter { conditions, arguments } = Filter::of(search, scope).map_err(anyhow::Error::from_boxed)?;
        Ok(sqlx::query_with(AssertSqlSafe(sql(&conditions.join(" AND "))), arguments).fetch_all(&self.0).await?)
    }
}

impl Filter {
    fn of(search: &Search, scope: &Scope) -> Result<Self, sqlx::error::BoxDynError> {
        let mut filter = Self { conditions: vec!["1 = 1".into()], ..Default::default() };
        let Search { namespace, user, phase, session, schedule, known_as, .. } = search;
        let pattern = search.text.trim().to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let texts = [
            ("namespace = ?", namespace),
            ("end_user = ?", user),
            ("phase = ?", phase),
            ("session = ?", session),
            ("schedule = ?", schedule),
            ("(id = ? OR name = ? OR dag_id = ? OR application_id = ? OR query_id = ?)", known_as),
            ("words LIKE '%' || ? || '%' ESCAPE '!'", &pattern),
        ];
        for (condition, value) in texts.into_iter().filter(|(_, value)| !value.is_empty()) {
            filter.arguments.add(key(value))?;
            filter.conditions.push(condition.replace('?', &format!("${}", filter.arguments.len())));
        }
        for (sign, time) in [(">=", search.since), ("<", search.before)].into_iter().filter(|(_, time)| *time != 0) {
            filter.conditions.push(format!("finish_millis {sign} {time}"));
        }
        if !search.works.is_empty() {
            filter.one_of("work", search.works.split(',').take(1000))?;
        }
        if let Some(namespaces) = scope {
            filter.one_of("namespace", namespaces.iter().map(String::as_str))?;
        }
        Ok(filter)
    }

    fn one_of<'a>(
        &mut self,
        column: &str,
        values: impl Iterator<Item = &'a str>,
    ) -> Result<(), sqlx::error::BoxDynError> {
        // An empty list is no SQL, and NULL equals nothing.
        let mut places = vec!["NULL".to_owned()];
        for value in values {
            self.arguments.add(key(value))?;
            places.push(format!("${}", self.arguments.len()));
        }
        self.conditions.push(format!("{column} IN ({})", places.join(", ")));
        Ok(())
    }
}

/// PostgreSQL takes no NUL in a text, and no long one in an index.
fn key(text: &str) -> String {
    text[..text.floor_char_boundary(500)].replace('\0', " ")
}

//! `kubectl tez backfill`, and a schedule's run on this machine.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, from_value, json};
use tez_api::{
    API_VERSION, Backfill, TezSchedule, TezScheduleSpec, Time, TimeRange, compact, names::BACKFILL_ANNOTATION,
};
use tez_compile::{
    schedule::{self, Calendar, SECOND},
    times,
};
use tez_k8s::commands::patch;
use tez_k8s::{
    decode,
    requests::{timely, untyped},
};

use super::{remote::Cluster, say};

#[derive(clap::Args)]
pub struct BackfillArguments {
    /// The TezSchedule
    schedule: String,
    /// The first nominal time: a date, or a time. With no offset, it is in the schedule's time zone
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The last one. A date stands for all of that day
    #[arg(long, value_name = "TIME")]
    to: String,
    /// Include the times that have run before, unless their DAGs are still there to be rerun
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    cluster: Cluster,
}

/// The request is written only over the version that was read, so that it replaces no other. Status changes that too.
pub async fn backfill(arguments: &BackfillArguments) -> Result<()> {
    loop {
        match request_backfill(arguments).await {
            Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.is_conflict()) => {}
            outcome => return outcome,
        }
    }
}

async fn request_backfill(arguments: &BackfillArguments) -> Result<()> {
    let (client, name) = (arguments.cluster.connect().await?, &arguments.schedule);
    let object = timely(untyped::<TezSchedule>(&client, client.default_namespace()).get(name)).await?;
    let schedule = decode::schedule(&object);
    let progress = &schedule.status.progress;
    ensure!(
        schedule.backfill.as_ref().is_none_or(|last| progress.backfill.as_ref() == Some(&last.id)),
        "{name} has yet to take up its last backfill, as when it is suspended"
    );
    let spec = schedule.spec.as_ref().map_err(|fault| anyhow!("{fault}"))?;
    let calendar =
        Calendar::of(spec, progress.created.unwrap_or(schedule.meta.created)).map_err(|faults| anyhow!("{faults}"))?;
    let range =
        TimeRange { from: first_moment(&arguments.from, &calendar)?, to: last_moment(&arguments.to, &calendar)? };
    let ends = calendar.at_or_after(range.from).zip(calendar.at_or_before(range.to.min(Time::now())));
    let (from, to) = ends.filter(|(from, to)| from <= to).context("no nominal time in that range has come yet")?;

    let request = Backfill {
        id: format!("{:08x}", rand::random::<u32>()),
        range: TimeRange { from, to },
        again: arguments.again,
    };
    let annotations = json!({BACKFILL_ANNOTATION: serde_json::to_string(&request)?});
    let metadata = json!({"annotations": annotations, "resourceVersion": object.metadata.resource_version});
    patch::<TezSchedule>(&client, &object, json!({"metadata": metadata})).await?;
    say(format_args!("{name} will run its times from {} to {}", from.0, to.0));
    if !arguments.again && progress.started.iter().any(|started| started.from <= to && from <= started.to) {
        say("Those that have run before are left out. See --again.");
    }
    Ok(())
}

fn first_moment(text: &str, calendar: &Calendar) -> Result<Time> {
    Ok(Time(times::time(text, &calendar.zone).map_err(anyhow::Error::msg)?.timestamp()))
}

fn last_moment(text: &str, calendar: &Calendar) -> Result<Time> {
    let time = times::time(text, &calendar.zone).map_err(anyhow::Error::msg)?;
    let is_date = text.len() <= "2026-01-01".len();
    Ok(if is_date { Time(time.tomorrow()?.start_of_day()?.timestamp()).plus(-SECOND) } else { Time(time.timestamp()) })
}

/// Replaces each schedule with the DAGs of its last nominal time that is not after this one.
pub fn expand(objects: &mut Vec<Value>, time: Option<&str>) -> Result<()> {
    for object in std::mem::take(objects) {
        if object["apiVersion"] != API_VERSION || object["kind"] != "TezSchedule" {
            objects.push(object);
            continue;
        }
        let (name, now) = (object["metadata"]["name"].as_str().unwrap_or_default(), Time::now());
        let spec: TezScheduleSpec = from_value(object["spec"].clone())?;
        let calendar = Calendar::of(&spec, now).map_err(|faults| anyhow!("{faults}"))?;
        let latest = time.map_or(Ok(now), |text| last_moment(text, &calendar))?;
        let nominal =
            calendar.at_or_before(latest).with_context(|| format!("{name} has no nominal time until then"))?;
        say(format_args!("{name}: running the nominal time {}", nominal.0));
        for (name, dag) in
            schedule::dags(&spec, &schedule::run_of(name, nominal, now)).map_err(|faults| anyhow!("{faults}"))?
        {
            let metadata = compact(&json!({"name": name, "namespace": object["metadata"]["namespace"]}));
            objects.push(
                json!({"apiVersion": API_VERSION, "kind": "TezDag", "metadata": metadata, "spec": compact(&dag)}),
            );
        }
    }
    Ok(())
}

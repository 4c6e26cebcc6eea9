//! The site files with which a stock client finds the operator. Pure.

use crate::master::identity::gateway_name;

pub struct Choices<'a> {
    pub operator_namespace: &'a str,
    pub namespace: &'a str,
    /// A certificate in PEM.
    pub authority: &'a str,
    pub template: Option<&'a str>,
    pub staging: Option<&'a str>,
}

/// Each file's name and content.
pub fn render(choices: &Choices) -> [(&'static str, String); 2] {
    let gateway = format!("https://{}", gateway_name(choices.operator_namespace));
    let authority: String = choices.authority.lines().filter(|line| !line.starts_with("-----")).collect();
    let yarn = [
        ("yarn.ipc.rpc.class", Some("io.tezoperator.client.KubernetesYarn")),
        ("tez.operator.gateway", Some(&gateway)),
        ("tez.operator.authority", Some(&authority)),
        ("tez.operator.namespace", Some(choices.namespace)),
        ("tez.operator.template", choices.template),
        // A pod that has gone answers nothing, and Hadoop would try for a quarter of an hour.
        ("ipc.client.connect.timeout", Some("5000")),
        ("ipc.client.connect.max.retries.on.timeouts", Some("2")),
        ("ipc.client.connect.max.retries", Some("2")),
    ];
    let tez = [
        ("tez.ignore.lib.uris", Some("true")),
        ("tez.staging-dir", choices.staging),
        // Tez's own would fill the pods' logs with the garbage collector's.
        ("tez.am.launch.cmd-opts", Some("-XX:+UseSerialGC")),
        ("tez.task.launch.cmd-opts", Some("-XX:+UseSerialGC")),
    ];
    // Not every program reads yarn-site.xml into the settings that it gives Tez.
    [("yarn-site.xml", site(&yarn)), ("tez-site.xml", site(&[&yarn[..], &tez].concat()))]
}

fn site(settings: &[(&str, Option<&str>)]) -> String {
    let property = |(name, value): &(&str, Option<&str>)| {
        Some(format!(
            "  <property><name>{name}</name><value>{}</value></property>\n",
            quick_xml::escape::escape((*value)?)
        ))
    };
    format!(
        "<?xml version=\"1.0\"?>\n<configuration>\n{}</configuration>\n",
        settings.iter().filter_map(property).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        let choices = Choices {
            operator_namespace: "o",
            namespace: "n",
            authority: "",
            template: None,
            staging: Some("/a&b</value>"),
        };
        let [_, (_, tez)] = render(&choices);
        assert!(tez.contains("<value>/a&amp;b&lt;/value&gt;</value>") && !tez.contains("template"));
    }
}

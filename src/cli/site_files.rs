//! The site files with which a stock client finds the operator. Pure.

use tez_compile::settings::{Gateway, Pairs, RENEWER};

/// Each file's name and content.
pub fn render(
    gateway: &Gateway,
    template: Option<&str>,
    staging: Option<&str>,
    renewer: Option<&str>,
) -> [(&'static str, String); 2] {
    let template = template.map(|name| ("tez.operator.template", name.to_owned()));
    let (mut yarn, mut tez) = (gateway.yarn_settings(), gateway.tez_settings());
    // Not every program reads yarn-site.xml into the settings that it gives Tez, so they are in both.
    yarn.extend(template.clone());
    if let Some(principal) = renewer {
        yarn.push((RENEWER, principal.to_owned()));
        tez.push((RENEWER, principal.to_owned()));
    }
    if staging.is_some_and(|folder| folder.starts_with("file:")) {
        let for_volumes = ("fs.file.impl", "io.tezoperator.volumes.VolumeFileSystem".to_owned());
        yarn.push(for_volumes.clone());
        tez.push(for_volumes);
    }
    tez.extend(template.into_iter().chain(staging.map(|folder| ("tez.staging-dir", folder.to_owned()))));
    [("yarn-site.xml", site(&yarn)), ("tez-site.xml", site(&tez))]
}

fn site(settings: &Pairs) -> String {
    let property = |(name, value): &(&str, String)| {
        format!("  <property><name>{name}</name><value>{}</value></property>\n", quick_xml::escape::escape(value))
    };
    format!(
        "<?xml version=\"1.0\"?>\n<configuration>\n{}</configuration>\n",
        settings.iter().map(property).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_stays_text() {
        let gateway = Gateway { operator_namespace: "o", namespace: "n", authority: "" };
        let [_, (_, tez)] = render(&gateway, None, Some("/a&b</value>"), None);
        assert!(tez.contains("<value>/a&amp;b&lt;/value&gt;</value>") && !tez.contains("template"));
    }
}

//! An action's credentials, as services of its session's `kerberos`.

use super::{action::Action, properties::known, xml::Fault};

const SKIP: &str = "oozie.credentials.skip";

impl Action<'_, '_> {
    /// The names of the services whose tokens it asks for.
    pub fn credentials(&self) -> Result<Vec<String>, Fault> {
        let findings = self.importer.findings;
        let skips = self.settings.get(SKIP).and_then(|it| known(&it.value)).or(self.scope.properties.value(SKIP));
        let Some(names) = self.node.attribute("cred").ok().filter(|_| skips.as_deref() != Some("true")) else {
            return Ok(Vec::new());
        };
        let names = self.scope.constant(self.node, names).unwrap_or_default();
        let mut services = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let mut all = self.workflow.root.all("credentials").flat_map(|list| list.all("credential"));
            let Some(credential) = all.find(|it| it.attribute("name") == Ok(name)) else {
                findings.note(format!("No <credential> is named {name}, so it is left out."));
                continue;
            };
            let kind = match credential.attribute("type")? {
                "hcat" | "hive" => "Metastore",
                "hive2" => "HiveServer2",
                other => {
                    return Err(credential.fault(format!("a credential of the type `{other}` cannot be carried over")));
                }
            };
            services.push((name.to_owned(), kind));
        }
        // SQL runs in HiveServer2 here, which takes no token of the metastore's. Other actions may still need that one.
        if self.body.name.starts_with("hive") && !services.is_empty() {
            let own = services.iter().find(|(_, kind)| *kind == "HiveServer2").map(|(name, _)| name.clone());
            services = vec![(own.unwrap_or("hiveserver2".into()), "HiveServer2")];
        }
        for (name, kind) in &services {
            findings.note(format!("Give the session `kerberos`, with a service named {name} of the kind {kind}."));
        }
        Ok(services.into_iter().map(|(name, _)| name).collect())
    }
}

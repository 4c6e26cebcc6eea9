//! The actions `hive` and `hive2`, which both become `sql` steps.

use tez_api::{SecretKey, Setting, Sql, TezDagSpec};

use super::{
    action::Action,
    names::label,
    properties::Piece,
    xml::{Element, Fault},
};
use crate::pipeline::danger;

/// The HiveServer2 of examples/hive.
const DEFAULT_URL: &str = "jdbc:hive2://hiveserver2:10000/default";
const VARIABLE: &str = "spec.sql.variables.";
/// Settings that describe an installation, which a connection cannot change.
const OF_THE_SERVER: [&str; 13] = [
    "oozie.",
    "hive.metastore.",
    "javax.jdo.",
    "datanucleus.",
    "hive.server2.",
    "hive.zookeeper.",
    "hive.security.",
    "hive.aux.jars.path",
    "hive.execution.engine",
    "mapreduce.framework.name",
    "fs.",
    "hadoop.",
    "yarn.",
];
/// Options of Hive's and Beeline's command lines that change only what is printed.
const QUIET_OPTIONS: [&str; 7] =
    ["-v", "-S", "--verbose", "--silent", "--showHeader", "--outputformat", "--showWarnings"];

impl Action<'_, '_> {
    pub fn hive(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["jdbc-url", "password", "script", "query", "param", "argument"]);
        let findings = self.importer.findings;
        let mut sql = Sql { url: self.url()?, credentials: self.credentials()?, ..Default::default() };
        if self.body.name == "hive" {
            self.take_settings(&mut sql);
        }
        for parameter in self.body.all("param") {
            sql.variables.extend(findings.take(self.assignment(parameter, VARIABLE)));
        }
        self.add_arguments(&mut sql)?;
        match self.body.optional("query")? {
            Some(query) => sql.source = Some(self.query(query, &mut sql)),
            None => {
                let script = self.scope.inline(self.body.required("script")?);
                sql.file = Some(self.located(script.split('#').next().unwrap_or_default()));
            }
        }
        if self.body.optional("password")?.is_some() {
            let name = label(&format!("{}-hive", self.workflow.name));
            findings.note(format!("Hive's password is left out. Create the Secret {name}, with the key `password`."));
            sql.password_from = Some(SecretKey { name, key: "password".into() });
        }
        if self.body.all("file").chain(self.body.all("archive")).next().is_some() {
            findings.note("The files of Hive's actions are left out. HiveServer2 reads what ADD JAR and ADD FILE name, so give full URIs.");
        }
        Ok(TezDagSpec { sql: Some(Box::new(sql)), ..Default::default() })
    }

    fn url(&mut self) -> Result<String, Fault> {
        if self.body.name == "hive2" {
            let url = self.body.required("jdbc-url")?;
            return Ok(self.scope.text_for("spec.sql.url", url, &url.text));
        }
        let url = self.importer.context.options.hive_url.as_deref().unwrap_or(DEFAULT_URL);
        self.importer
            .findings
            .note(format!("Each `hive` action runs on the HiveServer2 at {url}. --hive-url names another."));
        Ok(crate::pipeline::escaped(url))
    }

    /// Hive's own command line ran with the action's settings. Beeline passes none of them on.
    fn take_settings(&mut self, sql: &mut Sql) {
        let site = self
            .settings
            .get("hive.metastore.uris")
            .map(|it| it.fault.file.clone())
            .filter(|file| *file != self.body.file);
        for (name, setting) in std::mem::take(&mut self.settings) {
            if Some(&setting.fault.file) == site.as_ref() {
                self.importer.findings.note(format!(
                    "{} is left out, since HiveServer2 has a hive-site.xml of its own.",
                    setting.fault.file
                ));
            } else if OF_THE_SERVER.iter().any(|start| name.starts_with(start)) {
                self.importer
                    .findings
                    .note(format!("{name} is left out of Hive's actions, since it is HiveServer2's to set."));
            } else {
                sql.settings.insert(
                    name,
                    Setting(self.scope.written(&setting.value, &|value| danger(VARIABLE, value).is_some())),
                );
            }
        }
    }

    fn add_arguments(&mut self, sql: &mut Sql) -> Result<(), Fault> {
        let mut arguments = self.body.all("argument");
        while let Some(argument) = arguments.next() {
            let flag = self.scope.inline(argument);
            let mut value = || arguments.next().ok_or_else(|| argument.fault(format!("`{flag}` needs a value")));
            match flag.as_str() {
                "--hivevar" | "-hivevar" | "--define" | "-d" if flag != "-d" || self.body.name == "hive" => {
                    sql.variables.extend([self.assignment(value()?, VARIABLE)?]);
                }
                "--hiveconf" | "-hiveconf" => sql.settings.extend([self.assignment(value()?, VARIABLE)?]),
                "-n" => sql.user = Some(self.scope.text(value()?)),
                _ if QUIET_OPTIONS.contains(&flag.split('=').next().unwrap_or_default()) => {
                    self.importer
                        .findings
                        .note(format!("Hive's option {flag} is left out, since it changes only what is printed."));
                }
                _ => {
                    self.importer.findings.add(argument.fault(format!("Hive's option `{flag}` cannot be carried over")))
                }
            }
        }
        Ok(())
    }

    /// What is known only when the step runs reaches the text as a variable of Hive's.
    fn query(&mut self, query: &Element, sql: &mut Sql) -> String {
        let mut source = String::new();
        for piece in self.scope.pieces(query, &query.text) {
            match &piece {
                Piece::Text(text) | Piece::Parameter(_, text) => source += text,
                Piece::Late(_) => {
                    let name = format!("wf_value_{}", sql.variables.len() + 1);
                    source += &format!("${{hivevar:{name}}}");
                    sql.variables.insert(name, Setting(self.scope.written(&[piece], &|_| true)));
                }
            }
        }
        source
    }
}

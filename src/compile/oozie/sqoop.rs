//! The action `sqoop`.

use tez_api::{Setting, TezDagSpec};

use super::{
    action::Action,
    names::label,
    programs::step,
    properties::known,
    xml::{Element, Fault},
};

const PASSWORD: &str = "--password";

impl Action<'_, '_> {
    pub fn sqoop(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["command", "arg"]);
        let mut args = Vec::<String>::new();
        for argument in self.body.all("arg") {
            // Reading a password would make a parameter of it, with its value.
            let is_password = args.last().is_some_and(|option| option == PASSWORD);
            args.push(if is_password { String::new() } else { self.scope.argument(argument) });
        }
        if let Some(command) = self.body.optional("command")? {
            args = self.sqoop_words(command)?;
        }
        if args.len() > 1 && args[0].eq_ignore_ascii_case("sqoop") && !args[1].starts_with('-') {
            args.remove(0);
        }
        self.leave_out_password(&mut args)?;
        self.importer.findings.note("Sqoop compiles Java as it runs, so the session's image needs a JDK.");
        let mut driver = self.driver("org.apache.sqoop.Sqoop", args, Some("sqoop"))?;
        driver.env.entry("HADOOP_MAPRED_HOME".into()).or_insert(Setting(".".into()));
        Ok(step(driver))
    }

    fn sqoop_words(&mut self, command: &Element) -> Result<Vec<String>, Fault> {
        let text = self.scope.inline(command);
        let splitter = self.settings.get("oozie.action.sqoop.shellsplitter").and_then(|it| known(&it.value));
        match splitter.as_deref() {
            Some("true") => shlex::split(&text).ok_or_else(|| command.fault("a quote is not closed")),
            _ => Ok(text.split(' ').map(str::trim).filter(|word| !word.is_empty()).map(str::to_owned).collect()),
        }
    }

    /// A manifest goes into git. Sqoop looks an alias up in its settings, if no credential provider has it.
    fn leave_out_password(&self, args: &mut Vec<String>) -> Result<(), Fault> {
        let findings = self.importer.findings;
        let alias = format!("sqoop.{}.password", label(self.node.attribute("name")?));
        let is_option = |word: &String| word == PASSWORD || word.starts_with(&format!("{PASSWORD}="));
        while let Some(at) = args.iter().position(is_option) {
            let end = if args[at] == PASSWORD { args.len().min(at + 2) } else { at + 1 };
            args.splice(at..end, ["--password-alias".to_owned(), alias.clone()]);
            findings.differs(
                self.body,
                format!("Sqoop's password is left out. Put it into the session's `secretConfig`, as {alias}."),
            );
        }
        let values = self.scope.parameters.values().filter_map(|it| Some(&it.value.as_ref()?.0));
        if args.iter().chain(values).any(|word| word.starts_with("jdbc:") && word.to_lowercase().contains("password="))
        {
            findings
                .differs(self.body, "The manifest shows the password in this URL. Give it with --password instead.");
        }
        Ok(())
    }
}

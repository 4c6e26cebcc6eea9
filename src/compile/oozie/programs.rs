//! The actions that become drivers: `java`, `pig`, `map-reduce` and `distcp`.

use std::collections::BTreeSet;

use tez_api::{Driver, Setting, TezDagSpec};

use super::{
    action::Action,
    launcher::words,
    settings::current_name,
    xml::{Element, Fault},
};
use crate::paths::is_archive;

/// What Oozie sets for a streaming job, before the action's own settings.
const STREAMING: [(&str, &str); 7] = [
    ("mapred.mapper.class", "org.apache.hadoop.streaming.PipeMapper"),
    ("mapred.reducer.class", "org.apache.hadoop.streaming.PipeReducer"),
    ("mapred.map.runner.class", "org.apache.hadoop.streaming.PipeMapRunner"),
    ("mapred.input.format.class", "org.apache.hadoop.mapred.TextInputFormat"),
    ("mapred.output.format.class", "org.apache.hadoop.mapred.TextOutputFormat"),
    ("mapred.output.key.class", "org.apache.hadoop.io.Text"),
    ("mapred.output.value.class", "org.apache.hadoop.io.Text"),
];

impl Action<'_, '_> {
    pub fn java(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["main-class", "java-opts", "java-opt", "arg", "capture-output"]);
        let (main_class, args) = (self.scope.text(self.body.required("main-class")?), self.arguments("arg"));
        for (argument, _) in self.body.all("arg").zip(&args).filter(|(_, text)| text.is_empty()) {
            self.importer
                .findings
                .differs(argument, "The program gets an empty string, where Oozie passes null by default.");
        }
        let mut driver = self.driver(&main_class, args, None)?;
        driver.capture_output = self.body.optional("capture-output")?.map(|_| true);
        Ok(step(driver))
    }

    pub fn pig(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["script", "param", "argument"]);
        let script = self.scope.inline(self.body.required("script")?);
        let mut args = vec!["-file".to_owned(), script.rsplit(['/', '#']).next().unwrap_or_default().to_owned()];
        for parameter in self.arguments("param") {
            args.extend(["-param".to_owned(), parameter]);
        }
        args.extend(self.arguments("argument"));
        match args.iter().position(|flag| flag == "-x" || flag == "-exectype") {
            None => _ = args.splice(0..0, ["-x".to_owned(), "tez".to_owned()]),
            Some(at)
                if args.get(at + 1).is_some_and(|engine| ["tez", "local", "tez_local"].contains(&engine.as_str())) => {}
            Some(_) => return Err(self.body.fault("Pig can run only on Tez here")),
        }
        self.importer.findings.note("Pig's scripts run on Tez.");
        let mut driver = self.driver("org.apache.pig.Main", args, Some("pig"))?;
        driver.config.remove("mapreduce.framework.name");
        let script = self.located(&script);
        driver.files.retain(|file| {
            *file != script && *file != format!("{script}#{}", script.rsplit('/').next().unwrap_or_default())
        });
        driver.files.insert(0, script);
        Ok(step(driver))
    }

    pub fn map_reduce(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["streaming", "config-class"]);
        let mut driver = self.driver("io.tezoperator.steps.MapReduceMain", Vec::new(), None)?;
        let (archives, files): (Vec<_>, _) =
            driver.files.into_iter().partition(|file| is_archive(file.split('#').next().unwrap_or_default()));
        driver =
            Driver { files, args: archives.into_iter().map(Setting).collect(), capture_output: Some(true), ..driver };
        if let Some(class) = self.body.optional("config-class")? {
            driver.config.insert("oozie.action.config.class".into(), Setting(self.scope.text(class)));
        }
        if let Some(jar) = self.settings.remove("oozie.mapreduce.uber.jar") {
            let jar = self.scope.written(&jar.value, &|_| true);
            driver.config.insert("mapreduce.job.jar".into(), Setting(self.located(&jar)));
        }
        if let Some(streaming) = self.body.optional("streaming")? {
            let own = BTreeSet::from_iter(self.settings.keys().map(|name| current_name(name).to_owned()));
            for (name, value) in
                self.streaming(streaming)?.into_iter().filter(|(name, _)| !own.contains(current_name(name)))
            {
                driver.config.insert(name, Setting(value));
            }
        }
        Ok(step(driver))
    }

    fn streaming(&mut self, streaming: &Element) -> Result<Vec<(String, String)>, Fault> {
        self.importer.findings.allow(
            streaming,
            &[],
            &["mapper", "reducer", "record-reader", "record-reader-mapping", "env"],
        );
        let mut settings = STREAMING.map(|(name, value)| (name.to_owned(), value.to_owned())).to_vec();
        for (element, name) in [
            ("mapper", "map.streamprocessor"),
            ("reducer", "reduce.streamprocessor"),
            ("record-reader", "recordreader.class"),
        ] {
            settings.extend(streaming.optional(element)?.map(|it| (format!("stream.{name}"), self.scope.inline(it))));
        }
        for mapping in streaming.all("record-reader-mapping") {
            let (name, value) = self.assignment(mapping, "")?;
            settings.push((format!("stream.recordreader.{name}"), value.0));
        }
        let variables = Vec::from_iter(streaming.all("env").map(|variable| self.scope.text(variable)));
        settings.extend((!variables.is_empty()).then(|| ("stream.addenvironment".into(), variables.join(" "))));
        Ok(settings)
    }

    pub fn distcp(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["java-opts", "arg"]);
        let args = self.arguments("arg");
        self.driver("org.apache.hadoop.tools.DistCp", args, None).map(step)
    }

    pub fn driver(&mut self, main_class: &str, args: Vec<String>, share_lib: Option<&str>) -> Result<Driver, Fault> {
        for options in self.body.all("java-opts").chain(self.body.all("java-opt")) {
            let words = words(&self.scope.inline(options)).map_err(|message| options.fault(message));
            self.launcher.java_opts.extend(self.importer.findings.take(words).unwrap_or_default());
        }
        self.launcher.drop_old_options(self.importer.findings);
        Ok(Driver {
            main_class: main_class.to_owned(),
            args: args.into_iter().map(Setting).collect(),
            files: self.files()?,
            lib: self.libraries(share_lib),
            credentials: self.credentials()?,
            resources: self.launcher.resources().map_err(|message| self.body.fault(message))?,
            java_opts: self.launcher.java_opts.clone(),
            env: self.launcher.env.clone(),
            config: self.jobs_on_the_cluster(),
            ..Default::default()
        })
    }

    /// Without a site file that says so, a MapReduce job would run within the driver's own pod.
    pub fn jobs_on_the_cluster(&self) -> tez_api::Settings {
        let name = "mapreduce.framework.name";
        (!self.settings.contains_key(name)).then(|| (name.to_owned(), Setting("yarn".into()))).into_iter().collect()
    }
}

pub fn step(driver: Driver) -> TezDagSpec {
    TezDagSpec { driver: Some(Box::new(driver)), ..Default::default() }
}

//! An Oozie application with an action of each kind that needs no server of Hive's.

use std::{fs, path::PathBuf, process::Command};

use super::{Folder, assert_has, inbox::Inbox, lines_in, project, run, write};

pub fn action(name: &str, body: &str, next: &str) -> String {
    format!("<action name='{name}'>{body}<ok to='{next}'/><error to='fail'/></action>")
}

/// The jars that a profile of tests/share-libs has fetched.
pub fn share_lib(profile: &str) -> PathBuf {
    project("tests/share-libs/target").join(profile)
}

impl Folder {
    /// Returns the file of its manifests.
    pub fn every_action(&self, flags: &[&str]) -> String {
        write(self.join("pick.sh"), "#!/bin/sh\necho \"fruit=$1$MARK\"\n");
        write(self.join("rows/text"), "plum\npear\nplum\n");
        let child = action("make", "<fs><mkdir path='${home}/made/${fruit}'/></fs>", "end");
        let kill = "<kill name='fail'><message>no</message></kill>";
        write(
            self.join("child/workflow.xml"),
            format!(
                "<workflow-app name='c' xmlns='uri:oozie:workflow:0.5'><start to='make'/>{child}{kill}<end name='end'/></workflow-app>"
            ),
        );
        let property =
            |name: &str, value: &str| format!("<property><name>{name}</name><value>{value}</value></property>");
        let job = [
            ("mapred.input.dir", "${home}/rows"),
            ("mapred.output.dir", "${home}/unique"),
            ("mapreduce.map.memory.mb", "320"),
            ("mapreduce.reduce.memory.mb", "320"),
            ("mapreduce.task.io.sort.mb", "16"),
        ];
        let job = String::from_iter(job.map(|(name, value)| property(name, value)));
        let fruit = property("fruit", "${wf:actionData('first')['fruit']}");
        let nodes = [
            action("first", "<shell xmlns='uri:oozie:shell-action:0.3'><exec>pick.sh</exec><argument>pear</argument><env-var>MARK=s</env-var><file>pick.sh</file><capture-output/></shell>", "child"),
            action("child", &format!("<sub-workflow><app-path>${{home}}/child</app-path><propagate-configuration/><configuration>{fruit}</configuration></sub-workflow>"), "job"),
            action("job", &format!("<map-reduce><streaming><mapper>cat</mapper><reducer>uniq</reducer></streaming><configuration>{job}</configuration></map-reduce>"), "done"),
            "<decision name='done'><switch><case to='copy'>${fs:isDir(concat(home, '/unique'))}</case><default to='fail'/></switch></decision>".into(),
            action("copy", "<distcp xmlns='uri:oozie:distcp-action:0.2'><arg>-Dmapreduce.map.memory.mb=320</arg><arg>${home}/unique</arg><arg>${home}/copy</arg></distcp>", "mail"),
            action("mail", "<email xmlns='uri:oozie:email-action:0.2'><to>team@example.com</to><subject>${hadoop:counters('job')[RECORDS][MAP_IN] * 2} rows</subject><body>Done.</body></email>", "end"),
        ];
        let file = self.import("kinds", &nodes.concat(), flags);
        self.open_to_all();
        file
    }

    pub fn check_every_action(&self, inbox: &Inbox) {
        assert!(self.join("made/pears").is_dir());
        assert_eq!(lines_in(&self.join("copy")), ["pear\t", "plum\t"]);
        assert_has(inbox.mails().concat(), &["envelope: team@example.com", "Subject: 6 rows"]);
    }

    /// A Spark application that sorts the lines of `rows` into `sorted`. Returns the file of its manifests.
    pub fn spark_action(&self, flags: &[&str]) -> String {
        write(self.join("rows/text"), "plum\npear\napple\n");
        let mut javac = Command::new("javac");
        javac.args(["-proc:none", "-d", ".", "-cp"]).arg(share_lib("spark").join("*"));
        run(javac.arg(project("tests/java/spark/SortLines.java")).current_dir(&self.path));
        run(Command::new("jar").args(["cf", "sort.jar", "SortLines.class"]).current_dir(&self.path));
        self.copy_share_lib("spark");
        let spark = "<spark xmlns='uri:oozie:spark-action:0.2'><master>yarn</master><mode>cluster</mode><name>sort</name>\
            <class>SortLines</class><jar>${home}/sort.jar</jar><spark-opts>--conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 \
            --conf spark.driver.bindAddress=127.0.0.1</spark-opts><arg>${home}/rows</arg><arg>${home}/sorted</arg></spark>";
        let share = format!("file://{}/share", self.inside);
        self.import("spark", &action("first", spark, "end"), &[flags, &["--share-lib", &share]].concat())
    }

    pub fn copy_share_lib(&self, name: &str) {
        fs::create_dir_all(self.join("share")).unwrap();
        run(Command::new("cp").arg("-r").arg(share_lib(name)).arg(self.join("share")));
    }
}

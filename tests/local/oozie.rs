//! Imported applications, with an action of each kind.

use crate::{
    folder, local,
    support::{actions::action, inbox::Inbox, lines_in, run, site, write},
};

#[test]
fn shell_sub_workflow_fs_map_reduce_distcp_and_email() {
    let ((_temporary, at), inbox) = (folder(), Inbox::start("127.0.0.1"));
    write(at.join("conf/core-site.xml"), site(&inbox.config));
    run(local(&at.path).args(["--conf-dir", "conf", &at.every_action(&[])]));
    at.check_every_action(&inbox);
}

#[test]
#[ignore = "slow: fetches Spark"]
fn spark() {
    let (_temporary, at) = folder();
    run(local(&at.path).arg(at.spark_action(&[])));
    assert_eq!(lines_in(&at.join("sorted")), ["apple", "pear", "plum"]);
}

/// Sqoop compiles Java as it runs, and the dev cluster's image has no compiler.
#[test]
#[ignore = "slow: fetches Sqoop"]
fn sqoop() {
    let (_temporary, at) = folder();
    at.copy_share_lib("sqoop");
    let database =
        "jdbc:h2:mem:;USER=SA;PASSWORD=word;INIT=CREATE TABLE FRUIT(NAME VARCHAR) AS VALUES ('pear'), ('plum')";
    // H2 refuses a password that is not the URL's. A site file stands in for `secretConfig`, which local runs lack.
    write(at.join("conf/core-site.xml"), site(&serde_json::json!({"sqoop.first.password": "word"})));
    let command = "import --username SA --password left-out --bindir . --driver org.h2.Driver --table FRUIT -m 1 --target-dir ${home}/fruit --connect";
    let arguments = String::from_iter(command.split(' ').chain([database]).map(|word| format!("<arg>{word}</arg>")));
    let sqoop = action("first", &format!("<sqoop xmlns='uri:oozie:sqoop-action:0.4'>{arguments}</sqoop>"), "end");
    run(local(&at.path).args(["--conf-dir", "conf"]).arg(at.import(
        "sqoop",
        &sqoop,
        &["--share-lib", &format!("file://{}/share", at.inside)],
    )));
    assert_eq!(lines_in(&at.join("fruit")), ["pear", "plum"]);
}

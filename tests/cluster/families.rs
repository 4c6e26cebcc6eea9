//! The pods' address families. `make test-full` repeats this with IPv6 alone, and with both in either order.

use serde_json::json;

use crate::{
    client::Client,
    shuffle::{bytes_sent, on_two_nodes},
    space::Space,
    support::{counts_in, features, merged, seeded_text, site, steps::program},
};

#[test]
fn graphs_drivers_and_stock_clients_work_with_the_pods_addresses() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 14);
    // Nearly every site file has this option.
    let options = json!({"tez.task.launch.cluster-default.cmd-opts": "-Djava.net.preferIPv4Stack=true"});
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"tez-site.xml": site(&options)}}),
        space.session(merged(on_two_nodes(json!({})), json!({"siteConfigMap": {"name": "site"}, "workers": {"encryptShuffle": true}}))),
    ]);
    space.reaches("tezsessions", "s", json!({"workers": 2}));
    let families =
        space.addresses("s-worker-1").into_iter().map(|address| if address.contains(':') { "6" } else { "4" });
    assert_eq!(Vec::from_iter(families).join(" "), std::env::var("TEZ_DEV_FAMILIES").unwrap_or("4".into()));
    space.apply(&[features::wordcount("d", json!({}))]);
    space.succeeds("d");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert!(bytes_sent(&space, "s-worker-1", "s-worker-2") + bytes_sent(&space, "s-worker-2", "s-worker-1") > 10_000);

    // The other tests cover these for IPv4.
    if std::env::var("TEZ_DEV_FAMILIES").is_ok() {
        space.edit("tezsession", "s", json!({"workers": {"min": 0, "podTemplate": null}}));
        space.apply(&[program("driver", json!(["sleep-on-tez", "1"]), json!({"driver": {"captureOutput": true}}))]);
        assert_eq!(space.succeeds("driver")["outputs"]["state"], "SUCCEEDED");
        space.template(json!({}));
        let mut client = Client::new(&space);
        client.start("a", json!({}));
        client.submit("a", space.client_dag("first", json!({}))).unwrap();
        client.ends("first", "SUCCEEDED");
    }
}

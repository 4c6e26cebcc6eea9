//! What a capture of the network between the nodes finds of plans, settings, credentials and shuffle data.

use std::{fs, net::UdpSocket};

use serde_json::json;

use crate::{
    client::{Client, session_of},
    servers::{Server, unpacked},
    shuffle::on_two_nodes,
    space::Space,
    support::{edge, merged, wait},
};

/// Returns whether the capture of each port, in the order 7071, 7072 and 13563, holds a marker.
fn markers_in_the_clear(encrypts_shuffle: bool) -> [bool; 3] {
    let space = Space::new();
    space.template(merged(on_two_nodes(json!({})), json!({"workers": {"encryptShuffle": encrypts_shuffle}})));
    let marker = format!("marker-{}", space.name);
    let mut client = Client::new(&space);
    let session = session_of(&client.start("a", json!({"credential": marker})));
    space.reaches("tezsessions", &session, json!({"workers": 2}));
    let hosts =
        Vec::from_iter(space.names("pods").iter().map(|pod| format!("host {}", space.addresses(pod)[0]))).join(" or ");
    let file = |port: u16| space.join(&format!("{port}.pcap"));
    let ports = [7071, 7072, 13563];
    let _captures = ports.map(|port| {
        let mut tcpdump = unpacked("capture", "tcpdump");
        tcpdump.args(["-i", "any", "-Z", "root", "-B", "65536", "-U", "-w"]).arg(file(port));
        let capture = Server(tcpdump.arg(format!("udp port 9 or (tcp port {port} and ({hosts}))")).spawn().unwrap());
        wait("the capture has begun", || file(port).exists());
        capture
    });

    // The DAG's and the vertex's names are in the plan and in each task's description, with no compression.
    let small = json!({"resources": {"memory": "320Mi"}});
    let writer =
        merged(space.probe(&marker, 2, json!({"emit": 20_000, "prefix": marker, "gate": "open"})), small.clone());
    let vertices = json!([writer, merged(space.probe("R", 2, json!({})), small)]);
    // As Hive and MapReduce jobs do, the edge brings Hadoop's default.
    let settings = json!({"config": {"tez.runtime.shuffle.ssl.enable": false, "tez.runtime.io.sort.mb": 8}});
    let dag = space.dag(&marker, vertices, json!([edge(&marker, "R", "OrderedPartitioned", settings)]), json!({}));
    client.submit("a", dag).unwrap();
    space.await_start(&marker, 2);
    space.touch("open");
    client.ends(&marker, "SUCCEEDED");
    assert_eq!(space.sums(&marker, "R").values().sum::<u64>(), 40_000);
    assert_eq!(space.done(&marker, "R")[0]["credential"], marker);
    let holds = |port, text: &str| fs::read(file(port)).unwrap().windows(text.len()).any(|it| it == text.as_bytes());
    // A capture is written late, but in order.
    let end = format!("end-{}", space.name);
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(end.as_bytes(), "127.0.0.1:9").unwrap();
    ports.map(|port| {
        wait("the capture is whole", || holds(port, &end));
        assert!(fs::metadata(file(port)).unwrap().len() > 5_000, "nothing was captured on port {port}");
        holds(port, &marker)
    })
}

#[test]
fn by_default_only_shuffle_data_is_in_the_clear() {
    assert_eq!(markers_in_the_clear(false), [false, false, true]);
}

#[test]
fn with_encrypt_shuffle_nothing_is() {
    assert_eq!(markers_in_the_clear(true), [false, false, false]);
}

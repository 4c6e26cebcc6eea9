use std::{
    fs,
    io::{Cursor, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use proptest::prelude::*;

use super::{output::write_vlong, *};

const SECRET: &[u8] = b"secret";

fn signed(target: &str, port: u16, secret: &[u8]) -> Vec<u8> {
    let hash = Hmac::<sha1::Sha1>::new_from_slice(secret).unwrap().chain_update(format!("{port}{target}")).finalize();
    format!("GET {target} HTTP/1.1\r\nUrlHash: {}\r\n\r\n", BASE64_STANDARD.encode(hash.into_bytes())).into_bytes()
}

fn index(records: &[[i64; 3]]) -> Vec<u8> {
    let mut bytes: Vec<u8> = records.iter().flatten().flat_map(|number| number.to_be_bytes()).collect();
    bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
    bytes
}

fn read_vlong(bytes: &mut Cursor<Vec<u8>>) -> i64 {
    let mut next = || bytes.bytes().next().unwrap().unwrap();
    let first = next().cast_signed();
    let (length, flip) = match first {
        -112.. => return first.into(),
        -120.. => (-112 - first, 0),
        _ => (-120 - first, -1),
    };
    (0..length).fold(0, |number, _| number << 8 | i64::from(next())) ^ flip
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_number_survives_the_wire(number: i64, shift in 0..64) {
        let mut bytes = Vec::new();
        write_vlong(&mut bytes, number >> shift);
        prop_assert_eq!(read_vlong(&mut Cursor::new(bytes)), number >> shift);
    }

    #[test]
    fn a_signed_request_is_read_whole(dag: u32, first in 0..99u32, more in 0..9u32, attempts in prop::collection::vec("attempt_[0-9_]{1,30}", 1..9)) {
        let target = format!("/mapOutput?job=j&dag={dag}&reduce={first}-{}&map={}&keepAlive=true", first + more, attempts.join(","));
        let request = Request::parse(&signed(&target, 1, SECRET), 1, SECRET).unwrap();
        prop_assert_eq!((request.dag, request.partitions, request.attempts, request.keep_alive), (dag, first..=first + more, attempts, true));
        prop_assert!(Request::parse(&signed(&target, 1, b"other"), 1, SECRET).is_err());
        prop_assert!(Request::parse(&signed(&target, 2, SECRET), 1, SECRET).is_err());
    }

    #[test]
    fn not_even_a_signed_request_leaves_the_folder(name in "(attempt_|\\.\\.|/|%2e|%2f|\\\\|1|_){1,8}") {
        let request = Request::parse(&signed(&format!("/mapOutput?dag=1&reduce=0&map={name}"), 1, SECRET), 1, SECRET);
        prop_assert!(request.is_err() || !name.contains(['.', '/', '%', '\\']));
    }

    #[test]
    fn a_damaged_request_is_refused_or_unchanged(place: prop::sample::Index, byte: u8) {
        let mut head = signed("/mapOutput?dag=1&reduce=0&map=attempt_1", 1, SECRET);
        let whole = Request::parse(&head, 1, SECRET).unwrap();
        *place.get_mut(&mut head) = byte;
        prop_assert!(Request::parse(&head, 1, SECRET).ok().is_none_or(|request| request == whole));
    }

    #[test]
    fn no_index_makes_a_range_outside_the_file(records in prop::collection::vec(prop::array::uniform3(prop_oneof![-9..99i64, any::<i64>()]), 0..4), last in 0..4u32) {
        let output = Output::of_index(&index(&records), 100, "attempt_1", 0..=last, true);
        prop_assert!(output.iter().flat_map(|output| &output.ranges).all(|range| 0 <= range.start && range.end <= 100));
    }

    #[test]
    fn a_damaged_index_is_noticed(place: prop::sample::Index, flip in 1..=255u8) {
        let mut bytes = index(&[[0, 5, 5], [5, 5, 5]]);
        *place.get_mut(&mut bytes) ^= flip;
        prop_assert_eq!(Output::of_index(&bytes, 100, "attempt_1", 0..=0, true), None);
    }
}

#[test]
fn one_connection_serves_a_range_and_then_reports_a_loss() {
    let folder = tempfile::tempdir().unwrap();
    let attempt = folder.path().join("dag_1/output/attempt_1");
    fs::create_dir_all(&attempt).unwrap();
    fs::write(attempt.join("file.out"), "aabbbc").unwrap();
    fs::write(attempt.join("file.out.index"), index(&[[0, 9, 2], [2, 9, 3], [5, 0, 0], [5, 9, 1]])).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut connection = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let (port, server) =
        (listener.local_addr().unwrap().port(), Server::new(folder.path().into(), SECRET.into(), "tez_shuffle"));
    std::thread::spawn(move || server.serve(&listener));

    connection.write_all(&signed("/mapOutput?dag=1&reduce=1-3&map=attempt_1&keepAlive=true", port, SECRET)).unwrap();
    connection.write_all(&signed("/mapOutput?dag=1&reduce=0&map=attempt_2", port, SECRET)).unwrap();
    let mut replies = Vec::new();
    connection.read_to_end(&mut replies).unwrap();
    let replies = String::from_utf8_lossy(&replies);
    let body = "\x03\x09attempt_1\x03\x09\x01\x09attempt_1\0\0\x02\x09attempt_1\x01\x09\x03bbbc";
    assert!(
        replies
            .contains(&format!("Content-Length: {}\r\nConnection: keep-alive\r\n\r\n{body}HTTP/1.1 200", body.len())),
        "{replies:?}"
    );
    assert!(replies.contains("\r\n\r\n\x01\x14DISK_ERROR_EXCEPTION"), "{replies:?}");
}

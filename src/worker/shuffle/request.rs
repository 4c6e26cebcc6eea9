//! A fetcher's request. Pure.

use std::{collections::BTreeMap, ops::RangeInclusive};

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

const BAD_REQUEST: &str = "400 Bad Request";
const UNAUTHORIZED: &str = "401 Unauthorized";

#[derive(Debug, PartialEq)]
pub struct Request {
    pub dag: u32,
    pub partitions: RangeInclusive<u32>,
    /// Each is safe as the name of a folder.
    pub attempts: Vec<String>,
    pub keep_alive: bool,
    /// Proves to the fetcher that this server knows the secret too.
    pub reply_hash: String,
}

impl Request {
    /// An error is the HTTP status to answer with.
    pub fn parse(head: &[u8], port: u16, secret: &[u8]) -> Result<Self, &'static str> {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut http = httparse::Request::new(&mut headers);
        let is_whole = http.parse(head).is_ok_and(|status| status.is_complete());
        let (true, Some("GET"), Some(target)) = (is_whole, http.method, http.path) else { return Err(BAD_REQUEST) };
        let hash =
            http.headers.iter().find(|header| header.name.eq_ignore_ascii_case("UrlHash")).ok_or(UNAUTHORIZED)?.value;
        let signature = BASE64_STANDARD.decode(hash).map_err(|_| UNAUTHORIZED)?;
        let keyed = Hmac::<Sha1>::new_from_slice(secret).map_err(|_| UNAUTHORIZED)?;
        keyed.clone().chain_update(format!("{port}{target}")).verify_slice(&signature).map_err(|_| UNAUTHORIZED)?;
        let reply_hash = BASE64_STANDARD.encode(keyed.chain_update(hash).finalize().into_bytes());
        Self::from_target(target, reply_hash).ok_or(BAD_REQUEST)
    }

    fn from_target(target: &str, reply_hash: String) -> Option<Self> {
        let query: BTreeMap<&str, &str> =
            target.strip_prefix("/mapOutput?")?.split('&').filter_map(|pair| pair.split_once('=')).collect();
        let reduce = *query.get("reduce")?;
        let (first, last) = reduce.split_once('-').unwrap_or((reduce, reduce));
        let is_attempt = |name: &str| {
            name.strip_prefix("attempt_").is_some_and(|rest| rest.bytes().all(|c| c.is_ascii_digit() || c == b'_'))
        };
        let attempts = query.get("map")?.split(',').map(|name| is_attempt(name).then(|| name.to_owned()));
        Some(Self {
            dag: query.get("dag")?.parse().ok()?,
            partitions: Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())?,
            attempts: attempts.collect::<Option<_>>()?,
            keep_alive: query.get("keepAlive") == Some(&"true"),
            reply_hash,
        })
    }
}

//! Sorts one block of records, which is small enough to stay in the processor's cache.

use std::io;

use crate::{
    damaged,
    order::{Order, Rank},
    records::{END, Encoder, PARTITION},
};

/// In a block, a record begins with its partition and the lengths of key and value, as little-endian integers.
const HEADER: usize = 12;
/// Up to this many keys with one head are sorted by comparing their tails.
const FEW: usize = 16;

#[derive(Clone, Copy)]
struct Entry {
    head: u64,
    partition: u32,
    /// Where the record begins.
    offset: u32,
}

/// Returns the block as a run. The values of a key stay in the order in which they were written.
pub fn sort(order: Order, block: &[u8]) -> io::Result<Vec<u8>> {
    let (mut entries, mut offset) = (Vec::new(), 0);
    while offset < block.len() {
        let (partition, key, value) = record_at(block, offset).ok_or_else(|| damaged("a record is not whole"))?;
        entries.push(Entry { head: order.rank(key).head, partition, offset: offset as u32 });
        offset += HEADER + key.len() + value.len();
    }
    entries.sort_by_key(|entry| u128::from(entry.partition) << 64 | u128::from(entry.head));

    let record = |entry: &Entry| record_at(block, entry.offset as usize).unwrap_or_default();
    let tail = |entry: &Entry| order.rank(record(entry).1).tail;
    let (mut run, mut partition) = (Encoder::default(), 0);
    run.bytes.reserve(block.len());
    for same_head in entries.chunk_by_mut(|a, b| a.head == b.head && a.partition == b.partition) {
        let first = same_head[0];
        if first.partition != partition {
            partition = first.partition;
            run.lengths(PARTITION, partition.into());
        }
        let is_one_key =
            same_head.len() == 1 || tail(&first).is_empty() || same_head.iter().all(|it| tail(it) == tail(&first));
        if !is_one_key {
            sort_by_tails(same_head, tail);
        }
        let mut last_key = None;
        for entry in same_head.iter() {
            let (_, key, value) = record(entry);
            if last_key.is_some_and(|last| is_one_key || last == key) {
                run.value(value);
            } else {
                run.record(key, value);
                last_key = Some(key);
            }
        }
    }
    run.lengths(END, END);
    Ok(run.bytes)
}

/// Goes on with the next bytes in which the keys differ, so that a long shared prefix is read only once.
fn sort_by_tails<'a>(entries: &mut [Entry], tail: impl Fn(&Entry) -> &'a [u8]) {
    // A list in place of recursion, whose depth the keys would decide.
    let mut unsorted = vec![(entries, 0)];
    while let Some((entries, skip)) = unsorted.pop() {
        if entries.len() <= FEW {
            entries.sort_by(|a, b| tail(a)[skip..].cmp(&tail(b)[skip..]));
            continue;
        }
        let mut shared = &tail(&entries[0])[skip..];
        for entry in entries.iter() {
            let rest = &tail(entry)[skip..];
            if !rest.starts_with(shared) {
                shared = &shared[..shared.iter().zip(rest).take_while(|(a, b)| a == b).count()];
            }
        }
        let skip = skip + shared.len();
        for entry in entries.iter_mut() {
            entry.head = Rank::of_bytes(&tail(entry)[skip..]).head;
        }
        entries.sort_by_key(|entry| entry.head);
        for same_head in entries.chunk_by_mut(|a, b| a.head == b.head) {
            if same_head.len() > 1 && !Rank::of_bytes(&tail(&same_head[0])[skip..]).tail.is_empty() {
                unsorted.push((same_head, skip + 7));
            }
        }
    }
}

#[inline]
fn record_at(block: &[u8], offset: usize) -> Option<(u32, &[u8], &[u8])> {
    let (header, rest) = block.get(offset..)?.split_first_chunk::<HEADER>()?;
    let [partition, key, value] = <[[u8; 4]; 3]>::try_from(header.as_chunks().0).ok()?.map(u32::from_le_bytes);
    let (key, rest) = rest.split_at_checked(key as usize)?;
    Some((partition, key, rest.get(..value as usize)?))
}

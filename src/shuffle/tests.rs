//! The runtime's ShuffleTest compares all of this with Tez's own classes. These tests are for damaged input.

use std::{fs, io, path::Path};

use proptest::prelude::*;

use crate::{
    codec::Codec,
    merge::Merge,
    order::Order,
    records::Sink,
    run::{Place, Run},
    segment::FileWriter,
    sort::sort,
};

type Record = (u32, Vec<u8>, Vec<u8>);

impl Sink for Vec<Record> {
    fn record(&mut self, partition: u32, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.push((partition, key.into(), value.into()));
        Ok(())
    }

    fn value(&mut self, value: &[u8]) -> io::Result<()> {
        let (partition, key, _) = self.last().unwrap().clone();
        self.record(partition, &key, value)
    }

    fn is_full(&self) -> bool {
        false
    }
}

/// Keys of few letters, some of them after a long shared prefix.
fn records() -> impl Strategy<Value = Vec<Record>> {
    let letters = prop::collection::vec(prop::sample::select(vec![0, 1, 255]), 0..4);
    let key = (prop::sample::select(vec![0, 6, 7, 14, 40]), letters)
        .prop_map(|(shared, end)| [vec![1; shared], end].concat());
    prop::collection::vec((0..3u32, key, prop::collection::vec(any::<u8>(), 0..200)), 1..400)
}

fn written(records: &[Record], codec: Codec, file: &Path) -> io::Result<Vec<Place>> {
    let mut merge = Merge::new(Order::Bytes);
    for part in records.chunks(250) {
        let block = part.iter().flat_map(|(partition, key, value)| {
            [
                [*partition, key.len() as u32, value.len() as u32].map(u32::to_le_bytes).concat(),
                key.clone(),
                value.clone(),
            ]
            .concat()
        });
        merge.add(Run::in_memory(Box::new(io::Cursor::new(sort(Order::Bytes, &Vec::from_iter(block))?)), 0))?;
    }
    let mut writer = FileWriter::create(file, codec, 3, true)?;
    merge.drain_into(&mut writer)?;
    Ok((0..)
        .zip(writer.finish()?)
        .map(|(partition, it)| Place { partition, offset: it.offset, stored: it.stored })
        .collect())
}

fn read(order: Order, run: Run) -> io::Result<Vec<Record>> {
    let (mut merge, mut records) = (Merge::new(order), Vec::new());
    merge.add(run)?;
    merge.drain_into(&mut records)?;
    Ok(records)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn records_come_back_in_a_stable_order(mut records in records(), codec in prop::sample::select(&Codec::ALL[..])) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let places = written(&records, codec, file.path()).unwrap();
        records.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        prop_assert_eq!(read(Order::Bytes, Run::in_file(file.path().into(), codec, places)).unwrap(), records);
    }

    #[test]
    fn a_damaged_or_short_file_is_an_error_or_reads_the_same(mut records in records(), codec in prop::sample::select(&Codec::ALL[..]), place: prop::sample::Index, flip: u8, cuts: bool) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let places = written(&records, codec, file.path()).unwrap();
        let mut bytes = fs::read(&file).unwrap();
        let place = place.index(bytes.len());
        if cuts { bytes.truncate(place) } else { bytes[place] ^= flip }
        fs::write(&file, bytes).unwrap();
        records.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        match read(Order::Bytes, Run::in_file(file.path().into(), codec, places)) {
            Ok(found) => prop_assert!(!cuts && found == records),
            Err(error) => prop_assert!(error.to_string().contains(file.path().to_str().unwrap())),
        }
    }

    #[test]
    fn no_bytes_give_more_than_they_hold(bytes in prop::collection::vec(prop_oneof![0..9u8, 252..=255u8, any::<u8>()], 0..64), order in prop::sample::select(&Order::ALL[..])) {
        prop_assert!(sort(order, &bytes).unwrap_or_default().len() <= bytes.len() + 2);
        let size = bytes.len();
        let run = Run::in_memory(Box::new(io::Cursor::new(bytes)), 0);
        prop_assert!(read(order, run).unwrap_or_default().len() <= size);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_named() {
    let error = written(&[(0, vec![1], vec![2; 1 << 20])], Codec::None, Path::new("/dev/full")).err().unwrap();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
}

//! One task attempt's output, as it goes over the wire.

use std::{
    fs, io,
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
};

/// For each partition: its offset, its size when unpacked and its size as stored. A CRC-32 follows the last one.
const RECORD_BYTES: usize = 24;

#[derive(Debug, Default, PartialEq)]
pub struct Output {
    pub headers: Vec<u8>,
    pub file: PathBuf,
    pub ranges: Vec<Range<i64>>,
}

impl Output {
    pub fn find(folder: &Path, attempt: &str, partitions: RangeInclusive<u32>, tez_dialect: bool) -> io::Result<Self> {
        let file = folder.join(attempt).join("file.out");
        let (index, file_size) = (fs::read(file.with_extension("out.index"))?, fs::metadata(&file)?.len());
        let output = Self::of_index(&index, file_size, attempt, partitions, tez_dialect);
        output.map(|output| Self { file, ..output }).ok_or_else(|| io::Error::other("it is damaged or cut short"))
    }

    pub fn of_index(
        index: &[u8],
        file_size: u64,
        attempt: &str,
        partitions: RangeInclusive<u32>,
        tez_dialect: bool,
    ) -> Option<Self> {
        let (records, checksum) = index.split_last_chunk::<8>()?;
        if u64::from(crc32fast::hash(records)) != u64::from_be_bytes(*checksum) {
            return None;
        }
        let wanted =
            records.as_chunks::<RECORD_BYTES>().0.get(*partitions.start() as usize..=*partitions.end() as usize)?;
        let mut output = Self::default();
        if tez_dialect {
            write_vlong(&mut output.headers, i64::try_from(wanted.len()).ok()?);
        }
        for (record, partition) in wanted.iter().zip(partitions) {
            let [offset, raw, stored] =
                <[[u8; 8]; 3]>::try_from(record.as_chunks::<8>().0).ok()?.map(i64::from_be_bytes);
            let end = offset
                .checked_add(stored)
                .filter(|end| offset >= 0 && stored >= 0 && end.cast_unsigned() <= file_size)?;
            output.write_header(attempt, [stored, raw, partition.into()]);
            match output.ranges.last_mut() {
                Some(last) if last.end == offset => last.end = end,
                _ if stored > 0 => output.ranges.push(offset..end),
                _ => {}
            }
        }
        Some(output)
    }

    /// Makes the fetcher blame the source, which Tez then runs again at once.
    pub fn lost(tez_dialect: bool) -> Self {
        let mut output = Self::default();
        if tez_dialect {
            write_vlong(&mut output.headers, 1);
        }
        output.write_header("DISK_ERROR_EXCEPTION", [-1; 3]);
        output
    }

    pub fn size(&self) -> u64 {
        self.headers.len() as u64 + self.ranges.iter().map(|range| range.end.abs_diff(range.start)).sum::<u64>()
    }

    fn write_header(&mut self, attempt: &str, numbers: [i64; 3]) {
        write_vlong(&mut self.headers, attempt.len() as i64);
        self.headers.extend(attempt.bytes());
        for number in numbers {
            write_vlong(&mut self.headers, number);
        }
    }
}

/// Hadoop's variable-length integer: one byte for a small one, else a byte for sign and length and then the rest.
pub fn write_vlong(bytes: &mut Vec<u8>, number: i64) {
    if (-112..=127).contains(&number) {
        return bytes.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let length = 8 - magnitude.leading_zeros() as usize / 8;
    bytes.push((base - length as i8).cast_unsigned());
    bytes.extend(&magnitude.to_be_bytes()[8 - length..]);
}

//! Makes one run of many.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, binary_heap::PeekMut},
    io,
};

use crate::{
    order::Order,
    records::Sink,
    run::{Run, Step},
};

pub struct Merge {
    order: Order,
    heap: BinaryHeap<Front>,
    added: u32,
    /// The size of all runs that were added.
    size: u64,
    /// Where the last key stands in the order.
    last_place: Option<u128>,
    last_tail: Vec<u8>,
}

/// A run, at a record that has yet to be passed on.
struct Front {
    /// The record's partition and the head of its key.
    place: u128,
    tail_length: u32,
    /// Of two equal keys, that of the earlier run comes first.
    number: u32,
    run: Box<Run>,
}

impl Merge {
    pub fn new(order: Order) -> Self {
        Self { order, heap: BinaryHeap::new(), added: 0, size: 0, last_place: None, last_tail: Vec::new() }
    }

    pub fn add(&mut self, mut run: Run) -> io::Result<()> {
        if run.advance()? != Step::End {
            self.size = self.size.saturating_add(run.size);
            let mut front = Front { place: 0, tail_length: 0, number: self.added, run: Box::new(run) };
            front.rank(self.order);
            self.heap.push(front);
            self.added += 1;
        }
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.heap.is_empty()
    }

    /// The share of the runs' bytes that has been passed on, from 0 to 1.
    pub fn progress(&self) -> f32 {
        let left = self.heap.iter().fold(0, |sum: u64, front| sum.saturating_add(front.run.bytes_left()));
        1.0 - left as f32 / self.size.max(1) as f32
    }

    /// Goes on until the sink is full or no record is left.
    pub fn drain_into(&mut self, sink: &mut impl Sink) -> io::Result<()> {
        while !sink.is_full() {
            let Some(mut front) = self.heap.peek_mut() else { break };
            if self.last_place == Some(front.place) && self.last_tail == front.tail() {
                sink.value(front.run.value())?;
            } else {
                sink.record(front.run.partition, &front.run.key, front.run.value())?;
                self.last_place = Some(front.place);
                self.last_tail.clear();
                self.last_tail.extend_from_slice(front.tail());
            }
            // A key's values need no comparison.
            let mut step = front.run.advance()?;
            while step == Step::SameKey && !sink.is_full() {
                sink.value(front.run.value())?;
                step = front.run.advance()?;
            }
            match step {
                Step::SameKey => {}
                Step::NewKey => front.rank(self.order),
                Step::End => drop(PeekMut::pop(front)),
            }
        }
        Ok(())
    }
}

impl Front {
    #[inline]
    fn rank(&mut self, order: Order) {
        let rank = order.rank(&self.run.key);
        self.place = u128::from(self.run.partition) << 64 | u128::from(rank.head);
        self.tail_length = rank.tail.len() as u32;
    }

    #[inline]
    fn tail(&self) -> &[u8] {
        &self.run.key[self.run.key.len() - self.tail_length as usize..]
    }
}

/// The heap has its greatest entry on top, so this is the reverse of the keys' order.
impl Ord for Front {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if self.place != other.place {
            return other.place.cmp(&self.place);
        }
        let by_tail = if self.tail_length == 0 { Ordering::Equal } else { other.tail().cmp(self.tail()) };
        by_tail.then(other.number.cmp(&self.number))
    }
}

impl PartialOrd for Front {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Front {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Front {}

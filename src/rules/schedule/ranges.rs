//! Sets of nominal times, as sorted lists of ranges that do not touch. A backlog of any length then takes no room.

use tez_api::{Time, TimeRange};
use tez_compile::schedule::{Calendar, SECOND};

pub fn add(ranges: &mut Vec<TimeRange>, new: TimeRange, calendar: &Calendar) {
    let mut all = std::mem::take(ranges);
    all.push(new);
    all.sort();
    for range in all {
        match ranges.last_mut() {
            Some(last) if calendar.after(last.to).is_none_or(|next| next >= range.from) => {
                last.to = last.to.max(range.to)
            }
            _ => ranges.push(range),
        }
    }
}

/// What is left of a range without those others.
pub fn without(mut range: TimeRange, others: &[TimeRange]) -> Vec<TimeRange> {
    let mut left = Vec::new();
    for other in others {
        left.push(TimeRange { from: range.from, to: range.to.min(other.from.plus(-SECOND)) });
        range.from = range.from.max(other.to.plus(SECOND));
    }
    left.push(range);
    left.retain(|range| range.from <= range.to);
    left
}

/// From its first nominal time to its last, if it has any.
pub fn nominal(range: TimeRange, calendar: &Calendar) -> Option<TimeRange> {
    let (from, to) = calendar.at_or_after(range.from).zip(calendar.at_or_before(range.to))?;
    (from <= to).then_some(TimeRange { from, to })
}

/// Takes out the earliest nominal time.
pub fn pop(ranges: &mut Vec<TimeRange>, calendar: &Calendar) -> Option<Time> {
    while !ranges.is_empty() {
        let TimeRange { from, to } = ranges.remove(0);
        if let Some(time) = calendar.at_or_after(from).filter(|time| *time <= to) {
            if let Some(from) = calendar.after(time).filter(|next| *next <= to) {
                ranges.insert(0, TimeRange { from, to });
            }
            return Some(time);
        }
    }
    None
}

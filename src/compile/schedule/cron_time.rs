//! Our times as the cron library takes them. It knows only a later Jiff than Kubernetes' types have.

use std::cmp::Ordering;

use croner::{CivilDate, CivilDateTime, CivilTime, CronDateTime, CronError, Resolution, Weekday};
use jiff::{SignedDuration, Zoned, civil::DateTime, tz::AmbiguousOffset};

#[derive(Clone, Debug)]
pub struct CronTime(pub Zoned);

impl CronDateTime for CronTime {
    fn to_civil(&self) -> CivilDateTime {
        let Self(time) = self;
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|it| it as u32);
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(time.year().into(), month, day),
            CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, it: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [it.month(), it.day(), it.hour(), it.minute(), it.second()].map(|it| it as i8);
        let resolve = || {
            let on_the_wall = self.0.time_zone().to_ambiguous_zoned(DateTime::new(
                it.year() as i16,
                month,
                day,
                hour,
                minute,
                second,
                0,
            )?);
            Ok::<_, jiff::Error>(match on_the_wall.offset() {
                AmbiguousOffset::Gap { .. } => Resolution::Gap,
                AmbiguousOffset::Fold { .. } => {
                    Resolution::Ambiguous(Self(on_the_wall.clone().earlier()?), Self(on_the_wall.later()?))
                }
                AmbiguousOffset::Unambiguous { .. } => Resolution::Single(Self(on_the_wall.earlier()?)),
            })
        };
        resolve().map_err(|_| CronError::InvalidTime)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

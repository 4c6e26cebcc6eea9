//! How much work one step's expressions may do together. It counts bytes and not time, so a verdict is the same on any
//! machine.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

/// A pattern takes a quarter of a second to search this much. All else is quicker.
const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicUsize>);

impl Budget {
    /// Once this has failed it always does, so an expression gains nothing by passing over the error.
    pub fn spend(&self, bytes: usize) -> Result<(), String> {
        let bytes = bytes.min(MOST_BYTES + 1);
        if self.0.fetch_add(bytes, Ordering::Relaxed) + bytes > MOST_BYTES {
            return Err(format!(
                "the step's expressions would go through more than {} MiB of text; a pattern with `*`, `+` or `{{` \
                 counts the rest of its text for each match",
                MOST_BYTES >> 20
            ));
        }
        Ok(())
    }
}

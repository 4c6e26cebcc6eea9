//! Fault points for tests. A release build has none. A test arms one by creating the file of its name in /tmp/faults.

#[cfg(debug_assertions)]
mod points {
    use std::{fs, path::Path, time::Duration};

    use futures::{StreamExt, stream::BoxStream};

    const FOLDER: &str = "/tmp/faults";

    /// Strikes once for each time it is armed.
    pub fn strikes(point: &str) -> bool {
        fs::remove_file(Path::new(FOLDER).join(point)).is_ok()
    }

    /// Delays each item by five seconds for as long as `late-watches` is armed.
    pub fn maybe_late<T: Send + 'static>(items: BoxStream<'static, T>) -> BoxStream<'static, T> {
        let delayed = items.map(async |item| {
            if Path::new(FOLDER).join("late-watches").exists() {
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
            item
        });
        delayed.buffered(1000).boxed()
    }
}

#[cfg(not(debug_assertions))]
mod points {
    pub fn strikes(_: &str) -> bool {
        false
    }

    pub fn maybe_late<T>(items: T) -> T {
        items
    }
}

pub use points::{maybe_late, strikes};

pub fn crash_if(here: bool, point: &str) {
    if here && strikes(point) {
        std::process::exit(70);
    }
}

pub fn panic_at(point: &str) {
    assert!(!strikes(point), "the fault point {point} has struck");
}

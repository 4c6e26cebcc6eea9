//! What an import has to tell. It goes on after a fault, so that the user sees them all at once.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    fmt::Display,
};

use super::xml::{Element, Fault};

/// As much as a file of manifests may hold.
const MOST_BYTES: usize = 16 << 20;
/// A value takes at least this much room in a manifest, with its name.
const BYTES_PER_VALUE: usize = 32;

#[derive(Default)]
pub struct Findings {
    pub faults: RefCell<BTreeSet<Fault>>,
    /// What was left out or changed harmlessly, and what the user must set up.
    pub notes: RefCell<BTreeSet<String>>,
    /// What the user must see to before applying the manifests.
    pub warnings: RefCell<BTreeSet<String>>,
    /// How much text the import has made. Each action repeats all global settings, and each property may be long.
    spent: Cell<usize>,
}

impl Findings {
    pub fn add(&self, fault: Fault) {
        if !self.is_spent() {
            self.faults.borrow_mut().insert(fault);
        }
    }

    pub fn take<T>(&self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.add(fault)).ok()
    }

    pub fn allow(&self, element: &Element, attributes: &[&str], children: &[&str]) {
        self.faults.borrow_mut().extend(element.surprises(attributes, children));
    }

    pub fn count(&self) -> usize {
        self.faults.borrow().len()
    }

    pub fn note(&self, note: impl Into<String>) {
        self.notes.borrow_mut().insert(note.into());
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.borrow_mut().insert(warning.into());
    }

    /// For what is carried over, but does not do quite the same as under Oozie.
    pub fn differs(&self, at: &Element, how: impl Display) {
        self.warn(format!("{}:{}: {how}", at.file, at.line));
    }

    /// Counts one piece of text against the limit.
    pub fn spend(&self, text: &str) -> Result<(), String> {
        self.spent.set(self.spent.get() + text.len() + BYTES_PER_VALUE);
        if self.is_spent() { Err(Self::too_large()) } else { Ok(()) }
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > MOST_BYTES
    }

    pub fn too_large() -> String {
        format!("the workflow comes to more than {} MiB, with the global settings in each action", MOST_BYTES >> 20)
    }
}

//! Oozie's names as those of Kubernetes objects.

use tez_api::fingerprint;

/// The step of a coordinator's run that waits for its input.
pub const DATA_STEP: &str = "wait-for-data";

/// The nearest that Kubernetes takes as part of a name. If much of the text is lost by that, a digest stands for it.
pub fn label(text: &str) -> String {
    const LONGEST: usize = 40;
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let label = Vec::from_iter(words).join("-").to_lowercase();
    if label.is_empty() || !text.is_ascii() {
        shortened(&format!("{label}-{}", fingerprint(&text)), LONGEST).trim_start_matches('-').to_owned()
    } else {
        shortened(&label, LONGEST)
    }
}

/// For a name in ASCII. Two long ones stay different.
pub fn shortened(name: &str, longest: usize) -> String {
    if name.len() <= longest {
        return name.to_owned();
    }
    format!("{}-{}", name[..longest - 7].trim_end_matches('-'), &fingerprint(&name)[..6])
}

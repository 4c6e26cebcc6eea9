//! An error as a person should read it.

/// Its causes in order, each once. Kubernetes's own refusal comes without the client library's dump of it.
pub fn explained(error: &anyhow::Error) -> String {
    let mut parts = Vec::<String>::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            parts.push(status.message.clone());
            break;
        }
        let text = cause.to_string();
        parts.extend(parts.last().is_none_or(|last| !last.ends_with(&text)).then_some(text));
    }
    parts.join(": ")
}

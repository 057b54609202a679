//! Names as people type them.

use super::operation::bad_request;
use crate::{
    config::likely_word,
    event::{Fault, Result},
};

/// Gives the right spelling, if one of the `known` names is close.
pub fn not_found(kind: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Fault {
    let known = Vec::from_iter(known);
    let remedy = match likely_word(name, known.iter().map(AsRef::as_ref)) {
        Some(word) => format!("Did you mean `{word}`?"),
        None => "`sfrelay status` lists them.".to_owned(),
    };
    Fault::new("admin.not_found", format!("no {kind} is called `{name}`"), remedy)
}

/// The `known` topic that `typed` names, in any letter case and with or without its prefix.
pub fn find_topic<'a>(typed: &str, known: impl IntoIterator<Item = &'a String>) -> Result<&'a str> {
    let known: Vec<_> = known.into_iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    let wanted = typed.trim().trim_matches('/');
    let is_named = |name: &&str| {
        [name.trim_start_matches('/'), bare(name)].iter().any(|form| form.eq_ignore_ascii_case(wanted))
    };
    let mut named = known.iter().copied().filter(is_named);
    let Some(first) = named.next() else {
        let likely = likely_word(bare(wanted), known.iter().map(|name| bare(name)));
        let fault = not_found("topic", typed, &known);
        return Err(match known.iter().find(|name| Some(bare(name)) == likely) {
            Some(name) => Fault { remedy: format!("Did you mean `{name}`?"), ..fault },
            None => fault,
        });
    };
    // A channel of changes and one of platform events may share a name.
    match named.find(|other| !other.eq_ignore_ascii_case(first)) {
        Some(other) => {
            Err(bad_request(format!("`{typed}` names two topics"), format!("Write `{first}` or `{other}`.")))
        }
        None => Ok(first),
    }
}

fn bare(topic: &str) -> &str {
    topic.rsplit('/').next().unwrap_or(topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_is_found_as_it_is_typed_or_its_spelling_is_given() {
        let known = [
            "",
            "/event/Order__e",
            "/event/order__e",
            "/data/AccountChangeEvent",
            "/data/A__chn",
            "/event/A__chn",
        ]
        .map(String::from);
        for typed in ["/event/Order__e", "Order__e", " ORDER__E ", "Event/order__e/", "/Order__e"] {
            assert_eq!(find_topic(typed, &known), Ok("/event/Order__e"), "{typed}");
        }
        assert_eq!(find_topic("event/a__chn", &known), Ok("/event/A__chn"));
        for (typed, remedy) in [
            ("/data/Order__e", "Did you mean `/event/Order__e`?"),
            ("prod/event/Order__e", "Did you mean `/event/Order__e`?"),
            ("Ordr__e", "Did you mean `/event/Order__e`?"),
            ("Account", "Did you mean `/data/AccountChangeEvent`?"),
            ("A__chn", "Write `/data/A__chn` or `/event/A__chn`."),
            ("", "`sfrelay status` lists them."),
        ] {
            assert_eq!(find_topic(typed, &known).unwrap_err().remedy, remedy, "{typed}");
        }
    }
}

//! The diff that stands in for a large text after a small edit.

use aws_lc_rs::digest::{SHA256, digest};

/// A unified diff of one hunk, or `None` where Salesforce would send the whole value.
pub fn between(old: &str, new: &str) -> Option<String> {
    let length = new.chars().count();
    if length < 1_000 || old.chars().count().abs_diff(length) > length / 2 {
        return None;
    }
    let (before, after): (Vec<&str>, Vec<&str>) = (old.lines().collect(), new.lines().collect());
    let same = |(old, new): &(&&str, &&str)| old == new;
    let head = before.iter().zip(&after).take_while(same).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(same).count();
    let (removed, added) = (&before[head..before.len() - tail], &after[head..after.len() - tail]);
    let edited = removed.len().max(added.len());
    if edited == 0 || edited * 4 > after.len() {
        return None;
    }
    let mut lines = vec![
        "--- ".to_owned(),
        format!("+++ {}", hex::encode(digest(&SHA256, new.as_bytes()))),
        format!("@@ -{0},{1} +{0},{2} @@", head + 1, removed.len(), added.len()),
    ];
    lines.extend(removed.iter().map(|line| format!("-{line}")));
    lines.extend(added.iter().map(|line| format!("+{line}")));
    Some(lines.join("\n")).filter(|diff| diff.len() < new.len())
}

//! Salesforce IDs.

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// `number` in base 62, in `width` digits.
pub fn digits(number: u64, width: u32) -> String {
    (0..width).rev().map(|place| char::from(DIGITS[(number / 62u64.pow(place) % 62) as usize])).collect()
}

/// The 18-character ID of the `number`th record with this key prefix.
pub fn numbered(prefix: &str, number: u64) -> String {
    extend(format!("{prefix}Sm{}", digits(number, 10)))
}

/// The 18-character form of a 15- or 18-character ID.
pub fn parse(text: &str) -> Option<String> {
    let sound = matches!(text.len(), 15 | 18) && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    sound.then(|| extend(text[..15].to_owned()))
}

/// Appends the three characters that record which letters are upper case.
fn extend(mut id: String) -> String {
    for group in [0, 5, 10] {
        let upper = (0..5).filter(|bit| id.as_bytes()[group + bit].is_ascii_uppercase());
        let index: usize = upper.map(|bit| 1 << bit).sum();
        id.push(char::from(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345"[index]));
    }
    id
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulator::{ORG_ID, USER_ID};

    #[test]
    fn suffixes_match_those_of_real_ids() {
        for id in ["001Dp00000JJkjiIAD", "005Dp000000PpjsIAC", "001Dp00000JJkkHIAT", ORG_ID, USER_ID] {
            assert_eq!(parse(&id[..15]).as_deref(), Some(id));
        }
    }
}

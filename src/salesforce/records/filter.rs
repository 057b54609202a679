//! Translates a channel's filter into a SOQL condition, since queries know nothing of channels.
//!
//! The condition is written anew from what was parsed, so no other text reaches a query.

use std::{iter::Peekable, vec};

use jiff::{Timestamp, civil};

use super::shape::{column, member_column};
use crate::salesforce::rest::Described;

const MAX_DEPTH: usize = 32;
const OPERATORS: [&str; 6] = ["!=", "<=", ">=", "=", "<", ">"];

/// Fails with a reason that quotes no value.
pub fn to_soql(filter: &str, object: &Described) -> Result<String, String> {
    let mut parser = Parser { tokens: tokens(filter)?.into_iter().peekable(), object };
    let condition = parser.condition(0)?;
    match parser.tokens.next() {
        None => Ok(condition),
        Some(_) => Err("something follows its last condition".to_owned()),
    }
}

/// A text literal keeps its quotes and escapes.
fn tokens(filter: &str) -> Result<Vec<&str>, String> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || "_.:+-".contains(letter);
    let (mut tokens, mut rest) = (Vec::new(), filter.trim_start());
    while !rest.is_empty() {
        let length = match OPERATORS.iter().chain(&["(", ")"]).find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => symbol.len(),
            None if rest.starts_with('\'') => literal_length(rest)?,
            None => rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()),
        };
        if length == 0 {
            return Err("it has an unexpected character".to_owned());
        }
        tokens.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    Ok(tokens)
}

fn literal_length(text: &str) -> Result<usize, String> {
    let mut letters = text.char_indices().skip(1);
    while let Some((index, letter)) = letters.next() {
        match letter {
            '\'' => return Ok(index + 1),
            '\\' if !letters.next().is_some_and(|(_, escaped)| "nNrRtTbBfFu\"'\\_%".contains(escaped)) => {
                return Err("a text has an unknown escape".to_owned());
            }
            _ => {}
        }
    }
    Err("a text has no closing quote".to_owned())
}

struct Parser<'a> {
    tokens: Peekable<vec::IntoIter<&'a str>>,
    object: &'a Described,
}

impl Parser<'_> {
    fn take(&mut self, word: &str) -> bool {
        self.tokens.next_if(|token| token.eq_ignore_ascii_case(word)).is_some()
    }

    fn condition(&mut self, depth: usize) -> Result<String, String> {
        let is_negated = self.tokens.peek().is_some_and(|token| token.eq_ignore_ascii_case("NOT"));
        let (mut terms, mut joint) = (vec![self.term(depth)?], None);
        while let Some(word) = ["AND", "OR"].into_iter().find(|word| self.take(word)) {
            // Guessing at what binds first could let through records that the channel keeps out.
            if is_negated || joint.replace(word).is_some_and(|earlier| earlier != word) {
                return Err("it mixes AND, OR and NOT without parentheses".to_owned());
            }
            terms.push(self.term(depth)?);
        }
        Ok(match joint {
            Some(word) => format!("({})", terms.join(&format!(" {word} "))),
            None => terms.remove(0),
        })
    }

    fn term(&mut self, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests deeper than {MAX_DEPTH}"));
        }
        if self.take("NOT") {
            return Ok(format!("(NOT {})", self.term(depth + 1)?));
        }
        if self.take("(") {
            let condition = self.condition(depth + 1)?;
            return if self.take(")") {
                Ok(condition)
            } else {
                Err("a parenthesis is not closed".to_owned())
            };
        }
        let field = self.field()?;
        let operator = OPERATORS.into_iter().chain(["LIKE"]).find(|operator| self.take(operator));
        let operator = operator.ok_or_else(|| format!("no known operator follows {field}"))?;
        let value = self.tokens.next().and_then(literal);
        let value = value.ok_or_else(|| format!("{field} is compared with something other than a value"))?;
        Ok(format!("{field} {operator} {value}"))
    }

    fn field(&mut self) -> Result<String, String> {
        let name =
            self.tokens.next().filter(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()));
        let name = name.ok_or("a condition does not start with a field")?;
        let field = match name.split_once('.') {
            Some((compound, _)) if compound.eq_ignore_ascii_case("ChangeEventHeader") => {
                return Err(format!("it reads {name}, which a record does not have"));
            }
            Some((compound, member)) => member_column(self.object, compound, member),
            None => column(self.object, name),
        };
        field.map(|field| field.name.clone()).ok_or_else(|| format!("it reads {name}, which the user cannot"))
    }
}

fn literal(token: &str) -> Option<String> {
    if token.starts_with('\'') {
        return Some(token.replace('\n', "\\n").replace('\r', "\\r"));
    }
    let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let is_number = token.strip_prefix(['-', '+']).unwrap_or(token).splitn(2, '.').all(is_digits);
    let is_date = token.len() == 10 && token.parse::<civil::Date>().is_ok();
    let is_time = token.strip_suffix('Z').is_some_and(|time| time.parse::<civil::Time>().is_ok());
    let is_word = ["null", "true", "false"].iter().any(|word| token.eq_ignore_ascii_case(word));
    (is_number || is_date || is_time || is_word || token.parse::<Timestamp>().is_ok())
        .then(|| token.to_owned())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;
    use crate::salesforce::records::shape::tests::described;

    fn translate(filter: &str) -> Result<String, String> {
        to_soql(filter, &described(&["A", "B", "BillingCity/BillingAddress", "LastName/Name"]))
    }

    #[test]
    fn flattens_names_and_keeps_the_meaning() {
        for (filter, soql) in [
            ("a='Energy'", "A = 'Energy'"),
            (
                r"billingaddress.city like 'O\'B%' or Name.LastName!=NULL",
                r"(BillingCity LIKE 'O\'B%' OR LastName != NULL)",
            ),
            (
                "(NOT A>-1.5) AND (B<=2026-03-04 OR B=true)",
                "((NOT A > -1.5) AND (B <= 2026-03-04 OR B = true))",
            ),
            (
                "NOT(A >= 2026-03-04T10:15:30+01:00 AND\r\nB < 10:15:30Z)",
                "(NOT (A >= 2026-03-04T10:15:30+01:00 AND B < 10:15:30Z))",
            ),
            ("A = ') OR (Zürich'", "A = ') OR (Zürich'"),
        ] {
            assert_eq!(translate(filter).unwrap(), soql);
        }
    }

    #[test]
    fn refuses_what_it_cannot_be_sure_of() {
        for (filter, reason) in [
            ("ChangeEventHeader.changeType = 'UPDATE'", "which a record does not have"),
            ("Hidden__c = 1", "which the user cannot"),
            ("A = 1 AND B = 2 OR B = 3", "without parentheses"),
            ("NOT A = 1 AND B = 2", "without parentheses"),
            ("A IN ('x')", "no known operator"),
            ("A = TODAY", "other than a value"),
            ("A = 1) OR (B = 2", "something follows"),
            ("A = 'secret", "no closing quote"),
            (&"(".repeat(100_000), "nests deeper"),
        ] {
            let error = translate(filter).unwrap_err();
            assert!(error.contains(reason) && !error.contains("secret"), "{error}");
        }
    }

    fn random_filter(random: &mut StdRng, depth: usize) -> String {
        match random.random_range(0..if depth == 0 { 1 } else { 4 }) {
            0 => {
                let value = ["1", "-2.5", "null", "'x'", r"'\') OR (\\'", "'é'", "2026-03-04"].choose(random);
                format!(
                    "{} {} {}",
                    ["A", "B"].choose(random).unwrap(),
                    OPERATORS.choose(random).unwrap(),
                    value.unwrap()
                )
            }
            1 => format!("(NOT {})", random_filter(random, depth - 1)),
            joint => {
                let terms = [random_filter(random, depth - 1), random_filter(random, depth - 1)];
                format!("({})", terms.join(if joint == 2 { " AND " } else { " OR " }))
            }
        }
    }

    #[test]
    fn a_damaged_filter_is_refused_or_stays_one_condition() {
        let mut random = StdRng::seed_from_u64(1);
        let mut accepted = 0;
        for _ in 0..10_000 {
            let filter = random_filter(&mut random, 3);
            assert_eq!(translate(&filter).unwrap(), filter);
            let mut letters: Vec<_> = filter.chars().collect();
            let at = random.random_range(0..letters.len());
            match random.random_range(0..12) {
                0..3 => _ = letters.remove(at),
                n => letters.insert(at, ['(', ')', '\'', '\\', ' ', '\n', 'é', ';', '='][n - 3]),
            }
            if let Ok(soql) = translate(&String::from_iter(letters)) {
                accepted += 1;
                let beside = format!("(A = 0 AND {soql} AND B = 0)");
                assert_eq!(translate(&beside).unwrap(), beside);
            }
        }
        assert!(accepted > 500, "{accepted}");
    }
}

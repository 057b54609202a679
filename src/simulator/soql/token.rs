//! Splits SOQL into tokens.

use std::{iter::Peekable, str::Chars};

use super::Error;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    /// A keyword, a name, or a literal without quotes: a number, date or time.
    Word(String),
    /// A quoted literal. `\%`, `\_` and `\\` keep their backslash, which `LIKE` needs.
    Quoted(String),
    Symbol(String),
}

pub fn split(text: &str) -> Result<Vec<Token>, Error> {
    let in_word = |c: &char| c.is_ascii_alphanumeric() || "_.:+-".contains(*c);
    let mut chars = text.chars().peekable();
    let mut tokens = Vec::new();
    while let Some(first) = chars.next() {
        let mut run = |continues: &dyn Fn(&char) -> bool| -> String {
            std::iter::once(first).chain(std::iter::from_fn(|| chars.next_if(continues))).collect()
        };
        tokens.push(match first {
            _ if first.is_whitespace() => continue,
            _ if in_word(&first) => Token::Word(run(&in_word)),
            '(' | ')' | ',' => Token::Symbol(first.into()),
            '=' | '!' | '<' | '>' => Token::Symbol(run(&|c| "=>".contains(*c))),
            '\'' => Token::Quoted(quoted(&mut chars)?),
            _ => return Err(Error::malformed(format!("unexpected token: '{first}'"))),
        });
    }
    Ok(tokens)
}

fn quoted(chars: &mut Peekable<Chars>) -> Result<String, Error> {
    let mut text = String::new();
    loop {
        match chars.next() {
            Some('\'') => return Ok(text),
            None | Some('\n' | '\r') => return Err(Error::malformed("mismatched character expecting '''")),
            Some('\\') => match chars.next().map(|c| c.to_ascii_lowercase()) {
                Some('n') => text.push('\n'),
                Some('r') => text.push('\r'),
                Some('t') => text.push('\t'),
                Some('b') => text.push('\u{8}'),
                Some('f') => text.push('\u{c}'),
                Some(c @ ('\'' | '"')) => text.push(c),
                Some(c @ ('%' | '_' | '\\')) => text.extend(['\\', c]),
                _ => return Err(Error::malformed("Invalid string literal. Illegal character sequence")),
            },
            Some(c) => text.push(c),
        }
    }
}

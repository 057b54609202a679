//! Parses queries and channel filters, and refuses what Salesforce refuses.

use std::{
    cmp::Ordering::{Equal, Greater, Less},
    iter::Peekable,
    vec,
};

use super::{
    Condition, Error,
    condition::Test,
    token::{self, Token},
};
use crate::simulator::model::{Cell, Column, Kind, id};

const MAX_LENGTH: usize = 100_000;
const MAX_DEPTH: usize = 64;
const MAX_OFFSET: usize = 2_000;

/// A query as far as `FROM`. The rest needs the object's columns.
pub struct Select {
    pub object: String,
    /// Empty for `COUNT()`.
    names: Vec<String>,
    rest: Parser,
}

pub struct Query {
    /// Empty for `COUNT()`.
    pub columns: Vec<Column>,
    pub condition: Option<Condition>,
    /// Each column, and whether it descends.
    pub order: Vec<(Column, bool)>,
    pub limit: Option<usize>,
    pub offset: Option<usize>,
}

impl Select {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut parser = Parser::new(text)?;
        parser.expect("SELECT")?;
        let names = if parser.take("COUNT") {
            parser.expect("(")?;
            parser.expect(")")?;
            Vec::new()
        } else {
            parser.list(Parser::word)?
        };
        parser.expect("FROM")?;
        Ok(Self { object: parser.word()?, names, rest: parser })
    }

    pub fn resolve(self, known: &[Column]) -> Result<Query, Error> {
        let mut parser = Parser { object: self.object, ..self.rest };
        let mut columns: Vec<Column> = Vec::new();
        for name in &self.names {
            let column = column(name, &parser.object, known)?;
            if columns.iter().any(|selected| selected.name == column.name) {
                return Err(Error::malformed(format!("duplicate field selected: {name}")));
            }
            columns.push(column);
        }
        let condition = parser.take("WHERE").then(|| parser.condition(known, 0)).transpose()?;
        let mut order = Vec::new();
        if parser.take("ORDER") {
            parser.expect("BY")?;
            order = parser
                .list(|parser| Ok((parser.comparable(known)?, !parser.take("ASC") && parser.take("DESC"))))?;
        }
        let limit = parser.take("LIMIT").then(|| parser.count()).transpose()?;
        let offset = parser.take("OFFSET").then(|| parser.count()).transpose()?;
        if offset > Some(MAX_OFFSET) {
            return Err(Error::new(
                "NUMBER_OUTSIDE_VALID_RANGE",
                format!("Maximum SOQL offset allowed is {MAX_OFFSET}"),
            ));
        }
        parser.end()?;
        Ok(Query { columns, condition, order, limit, offset })
    }
}

pub fn parse_filter(text: &str, known: &[Column]) -> Result<Condition, Error> {
    let mut parser = Parser::new(text)?;
    let condition = parser.condition(known, 0)?;
    parser.end()?;
    Ok(condition)
}

pub fn column(name: &str, object: &str, known: &[Column]) -> Result<Column, Error> {
    let found = known.iter().find(|column| column.name.eq_ignore_ascii_case(name)).cloned();
    found.ok_or_else(|| Error::new("INVALID_FIELD", format!("No such column '{name}' on entity '{object}'.")))
}

struct Parser {
    tokens: Peekable<vec::IntoIter<Token>>,
    /// For messages.
    object: String,
}

impl Parser {
    fn new(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_LENGTH {
            return Err(Error::malformed(format!(
                "SOQL statements can not be longer than {MAX_LENGTH} characters."
            )));
        }
        Ok(Self {
            tokens: token::split(text)?.into_iter().peekable(),
            object: "the channel's member".to_owned(),
        })
    }

    fn unexpected(&mut self) -> Error {
        Error::malformed(match self.tokens.peek() {
            Some(Token::Word(text) | Token::Symbol(text) | Token::Quoted(text)) => {
                format!("unexpected token: '{text}'")
            }
            None => "unexpected token: '<EOF>'".to_owned(),
        })
    }

    /// Consumes a keyword or symbol, if it comes next.
    fn take(&mut self, wanted: &str) -> bool {
        let is_wanted = |token: &Token| matches!(token, Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(wanted));
        self.tokens.next_if(is_wanted).is_some()
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Error> {
        if self.take(wanted) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn end(&mut self) -> Result<(), Error> {
        if self.tokens.peek().is_none() { Ok(()) } else { Err(self.unexpected()) }
    }

    fn word(&mut self) -> Result<String, Error> {
        match self
            .tokens
            .next_if(|token| matches!(token, Token::Word(word) if !word.eq_ignore_ascii_case("FROM")))
        {
            Some(Token::Word(word)) => Ok(word),
            _ => Err(self.unexpected()),
        }
    }

    fn quoted(&mut self) -> Option<String> {
        match self.tokens.next_if(|token| matches!(token, Token::Quoted(_))) {
            Some(Token::Quoted(text)) => Some(text),
            _ => None,
        }
    }

    fn count(&mut self) -> Result<usize, Error> {
        let word = self.word()?;
        word.parse().map_err(|_| Error::malformed(format!("unexpected token: '{word}'")))
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn comparable(&mut self, known: &[Column]) -> Result<Column, Error> {
        let name = self.word()?;
        let column = column(&name, &self.object, known)?;
        if matches!(column.kind, Kind::LongText | Kind::Address | Kind::Location) {
            return Err(Error::new(
                "INVALID_FIELD",
                format!("field '{name}' can not be filtered in a query call"),
            ));
        }
        Ok(column)
    }

    /// SOQL has no precedence: mixing `AND` and `OR` needs parentheses.
    fn condition(&mut self, known: &[Column], depth: usize) -> Result<Condition, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::new(
                "QUERY_TOO_COMPLICATED",
                format!("conditions nest at most {MAX_DEPTH} deep"),
            ));
        }
        if self.take("NOT") {
            return Ok(Condition::Not(Box::new(self.operand(known, depth)?)));
        }
        let mut operands = vec![self.operand(known, depth)?];
        for (joiner, join) in [("AND", Condition::All as fn(_) -> _), ("OR", Condition::Any)] {
            while self.take(joiner) {
                operands.push(self.operand(known, depth)?);
            }
            if operands.len() > 1 {
                return Ok(join(operands));
            }
        }
        Ok(operands.remove(0))
    }

    fn operand(&mut self, known: &[Column], depth: usize) -> Result<Condition, Error> {
        if self.take("(") {
            let inner = self.condition(known, depth + 1)?;
            self.expect(")")?;
            return Ok(inner);
        }
        let column = self.comparable(known)?;
        let (negated, test) = self.test(&column)?;
        let term = Condition::Term(column, test);
        Ok(if negated { Condition::Not(Box::new(term)) } else { term })
    }

    /// An operator with its operands, and whether the result is negated.
    fn test(&mut self, column: &Column) -> Result<(bool, Test), Error> {
        for (symbol, negated) in [("=", false), ("!=", true), ("<>", true)] {
            if self.take(symbol) {
                return Ok((negated, Test::OneOf(vec![self.literal(column)?])));
            }
        }
        for (symbol, orderings) in
            [("<", &[Less][..]), ("<=", &[Less, Equal]), (">", &[Greater]), (">=", &[Greater, Equal])]
        {
            if self.take(symbol) {
                return Ok((false, Test::Range(orderings, self.literal(column)?)));
            }
        }
        if self.take("LIKE") {
            let pattern = self.quoted().ok_or_else(|| self.unexpected())?;
            return Ok((false, Test::like(&pattern)));
        }
        let negated = self.take("NOT");
        self.expect("IN")?;
        self.expect("(")?;
        let values = self.list(|parser| parser.literal(column))?;
        self.expect(")")?;
        Ok((negated, Test::OneOf(values)))
    }

    fn literal(&mut self, column: &Column) -> Result<Cell, Error> {
        if self.take("null") {
            return Ok(Cell::Null);
        }
        let names = column.kind.names();
        let mistyped = |should: &str| {
            let (name, kind) = (&column.name, names.describe);
            let message = format!(
                "value of filter criterion for field '{name}' must be of type {kind} and {should} be enclosed in quotes"
            );
            Error::new("INVALID_FIELD", message)
        };
        match (self.quoted(), names.avro) {
            (Some(text), "string") if text.is_empty() => Ok(Cell::Null),
            (Some(text), "string") if column.kind == Kind::Reference => {
                id::parse(&text).map(Cell::text).ok_or_else(|| {
                    Error::new("INVALID_QUERY_FILTER_OPERATOR", format!("invalid ID field: {text}"))
                })
            }
            (Some(text), "string") => Ok(Cell::text(text.replace("\\\\", "\\"))),
            (None, "string") => Err(mistyped("should")),
            (Some(_), _) => Err(mistyped("should not")),
            (None, avro) => {
                let word = self.word()?;
                let cell = match avro {
                    "boolean" => word.to_lowercase().parse().ok().map(Cell::Bool),
                    "double" => word.parse().ok().map(Cell::Number),
                    "int" => word.parse().ok().map(Cell::Long),
                    _ => Cell::from_time(column.kind, &word).ok(),
                };
                cell.ok_or_else(|| mistyped("should not"))
            }
        }
    }
}

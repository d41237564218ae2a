//! Conditionals, repetitions and macros.

use std::rc::Rc;

use amdc_isa::text::Cursor;
use rustc_hash::FxHashMap;

use crate::assembler::{Assembler, Result};
use crate::source::Lines;

const MAX_NESTING: usize = 20;
const MAX_EXPANDED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Blocks {
    pub conditions: Vec<Condition>,
    macros: FxHashMap<String, Rc<Macro>>,
    /// For each expansion in progress, the offset in the file of the outermost.
    origins: Vec<usize>,
    expansions: usize,
    expanded_bytes: usize,
}

pub(crate) struct Condition {
    pub offset: usize,
    is_active: bool,
    /// No later branch may be taken.
    is_decided: bool,
}

struct Macro {
    /// Each name, and its default.
    parameters: Vec<(String, String)>,
    body: String,
}

impl Blocks {
    #[inline]
    pub fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|condition| !condition.is_active)
    }

    #[inline]
    pub fn has_macro(&self, name: &str) -> bool {
        !self.macros.is_empty() && self.macros.contains_key(name)
    }

    pub fn origin(&self) -> Option<usize> {
        self.origins.last().copied()
    }
}

/// Arguments are separated by commas outside brackets or, if there are none, by spaces.
fn arguments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        letter == ',' && depth == 0
    };
    let parts: Vec<_> = text.split(is_separator).map(str::trim).collect();
    let has_operator = text.contains([' ', '\t']) && text.contains(['+', '-', '*', '/', '<', '>', '|', '&']);
    if parts.len() == 1 && !has_operator { text.split_whitespace().collect() } else { parts }
}

/// The body with each `\name` replaced, `\@` by a serial number, and `\()` by nothing.
fn substitute(body: &str, values: &[(&str, &str)], serial: usize) -> String {
    let mut pieces = body.split('\\');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if text.len() > MAX_EXPANDED_BYTES {
            break;
        }
        let (name, rest) = piece.split_at(
            piece.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(piece.len()),
        );
        match (values.iter().find(|(known, _)| *known == name), piece.strip_prefix("()"), piece.strip_prefix('@')) {
            (Some((_, value)), ..) => text.extend([*value, rest]),
            (_, Some(rest), _) => text += rest,
            (.., Some(rest)) => text.extend([serial.to_string().as_str(), rest]),
            _ => text.extend(["\\", piece]),
        }
    }
    text
}

/// What expanding the text takes from the budget. Even an empty expansion takes time.
fn cost(text: &str) -> usize {
    text.len().max(16)
}

/// The lines up to the `end` that matches, counting the `openers` in between.
fn body<'a>(lines: &mut Lines<'a>, openers: &[&str], ends: &[&str], start: Cursor<'_>) -> Result<&'a str> {
    let mut depth = 1;
    let body = lines.take_until(|word| {
        let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
        depth += i32::from(is_among(openers)) - i32::from(is_among(ends));
        depth == 0
    });
    body.map(|(_, text)| text).ok_or_else(|| start.error(format!("there is no `{}` for this", ends[0])))
}

impl Assembler<'_, '_> {
    /// Handles `.if` and its family. Returns whether the statement was one of them.
    pub fn conditional(&mut self, cursor: &mut Cursor<'_>) -> Result<bool> {
        let (start, word) = (*cursor, cursor.peek_word().to_ascii_lowercase());
        let name = word.as_str();
        if name.starts_with(".if") {
            let condition = Condition {
                offset: self.offset_of(start.position()),
                is_active: false,
                is_decided: self.blocks.is_skipping(),
            };
            self.blocks.conditions.push(condition);
        } else if !matches!(name, ".else" | ".elseif" | ".endif") {
            return Ok(false);
        }
        cursor.word();
        let Some(condition) = self.blocks.conditions.pop() else {
            return Err(start.error(format!("`{name}` has no `.if`")));
        };
        if name != ".endif" {
            let holds = if condition.is_decided { Ok(false) } else { self.holds(name, cursor) };
            let is_active = holds == Ok(true);
            self.blocks.conditions.push(Condition {
                is_active,
                is_decided: condition.is_decided || is_active,
                ..condition
            });
            holds?;
        }
        Ok(true)
    }

    fn holds(&mut self, name: &str, cursor: &mut Cursor<'_>) -> Result<bool> {
        let are_equal = || cursor.rest().split_once(',').is_some_and(|(a, b)| a.trim() == b.trim());
        let test: fn(i64) -> bool = match name {
            ".else" => return Ok(true),
            ".ifdef" | ".ifndef" => return Ok(self.symbols.is_defined(cursor.symbol()?) == (name == ".ifdef")),
            ".ifb" | ".ifnb" => return Ok(cursor.is_at_end() == (name == ".ifb")),
            ".ifc" | ".ifnc" => return Ok(are_equal() == (name == ".ifc")),
            ".if" | ".ifne" | ".elseif" => |value| value != 0,
            ".ifeq" => |value| value == 0,
            ".iflt" => |value| value < 0,
            ".ifle" => |value| value <= 0,
            ".ifgt" => |value| value > 0,
            ".ifge" => |value| value >= 0,
            _ => return Err(cursor.error(format!("unknown directive `{name}`"))),
        };
        let value = self.number(cursor, i64::MIN..=i64::MAX)?;
        cursor.expect_end().map(|()| test(value))
    }

    /// Handles `.macro`, `.rept` and `.irp`. Returns whether the statement was one of them.
    pub fn repetition(&mut self, mut cursor: Cursor<'_>, lines: &mut Lines<'_>) -> Result<bool> {
        let start = cursor;
        let mut repeated = || body(lines, &[".rept", ".irp"], &[".endr"], start);
        match cursor.word().to_ascii_lowercase().as_str() {
            ".rept" => {
                let (body, count) = (repeated()?, self.number(&mut cursor, 0..=i64::MAX)?);
                self.afford(cost(body).saturating_mul(count as usize), start)?;
                let (line, errors) = (self.line, self.diagnostics.len());
                for _ in 0..count {
                    self.line = line;
                    self.expand(body, start)?;
                    if self.diagnostics.len() > errors {
                        break;
                    }
                }
            }
            ".irp" => {
                let (body, name) = (repeated()?, cursor.symbol()?);
                cursor.expect(b',')?;
                arguments(cursor.rest())
                    .into_iter()
                    .try_for_each(|value| self.expand(&substitute(body, &[(name, value)], 0), start))?;
            }
            ".macro" => {
                let (body, name) = (body(lines, &[".macro"], &[".endm", ".endmacro"], start)?.into(), cursor.symbol()?);
                let list = cursor.rest().split('=').map(str::trim).collect::<Vec<_>>().join("=");
                let parameters =
                    list.split([',', ' ', '\t']).filter(|parameter| !parameter.is_empty()).map(|parameter| {
                        let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
                        (name.trim_end_matches(":req").into(), default.into())
                    });
                if self
                    .blocks
                    .macros
                    .insert(name.into(), Rc::new(Macro { parameters: parameters.collect(), body }))
                    .is_some()
                {
                    return Err(start.error(format!("the macro `{name}` is already defined")));
                }
            }
            ".purgem" => _ = self.blocks.macros.remove(cursor.symbol()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn expand_macro(&mut self, name: &str, cursor: Cursor<'_>) -> Result {
        let definition = self.blocks.macros[name].clone();
        let mut values: Vec<_> =
            definition.parameters.iter().map(|(name, default)| (name.as_str(), default.as_str())).collect();
        for (position, argument) in
            arguments(cursor.rest()).into_iter().enumerate().filter(|(_, argument)| !argument.is_empty())
        {
            let named = argument
                .split_once('=')
                .and_then(|(name, value)| Some((values.iter().position(|known| known.0 == name.trim())?, value)));
            let (position, value) = named.unwrap_or((position, argument));
            let count = values.len();
            values
                .get_mut(position)
                .ok_or_else(|| cursor.error(format!("the macro `{name}` takes {count} arguments")))?
                .1 = value;
        }
        self.blocks.expansions += 1;
        self.expand(&substitute(&definition.body, &values, self.blocks.expansions - 1), cursor)
    }

    /// A refusal uses up the budget, which stops every enclosing expansion too.
    fn afford(&mut self, bytes: usize, start: Cursor<'_>) -> Result {
        if self.blocks.origins.len() < MAX_NESTING && bytes <= MAX_EXPANDED_BYTES - self.blocks.expanded_bytes {
            return Ok(());
        }
        self.blocks.expanded_bytes = MAX_EXPANDED_BYTES;
        let mebibytes = MAX_EXPANDED_BYTES >> 20;
        Err(start.error(format!("expansions are limited to {MAX_NESTING} levels and {mebibytes} MiB in all")))
    }

    fn expand(&mut self, text: &str, start: Cursor<'_>) -> Result {
        self.afford(cost(text), start)?;
        self.blocks.expanded_bytes += cost(text);
        let line = self.line;
        self.blocks.origins.push(self.offset_of(start.position()));
        self.read(text);
        self.blocks.origins.pop();
        self.line = line;
        Ok(())
    }
}

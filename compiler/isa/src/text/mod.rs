//! Instructions as text, in LLVM's syntax.

mod cursor;
mod expr;
mod names;
mod order;
mod parse;
mod parse_immediate;
mod parse_modifier;
mod print;
mod print_immediate;

pub use cursor::{Cursor, SyntaxError};
pub use expr::{Binary, Expr, Node, Scope, Unary};
pub(crate) use names::dpp_control;
pub use names::unified_formats;
pub use parse::{Fixup, Parsed, parse};
pub use print::{Style, print, write};

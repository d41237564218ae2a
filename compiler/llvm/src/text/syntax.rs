//! The grammar that the top level and function bodies share: names, types and metadata.

use amdc_ir::SymbolId;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name};
use crate::attributes::FunctionAttributes;
use crate::constant::Form;
use crate::lower::Intrinsic;
use crate::metadata::{Item, NodeId};
use crate::types::{Kind, TypeId};
use crate::unit::Unit;
use crate::{Locate, NESTING_LIMIT, Result, too_large};

/// What the names of a file stand for.
#[derive(Default)]
pub struct Names<'s> {
    /// With the position of the first mention, until the type is defined.
    pub types: FxHashMap<Name<'s>, (TypeId, Option<usize>)>,
    pub symbols: FxHashMap<Name<'s>, SymbolId>,
    pub intrinsics: FxHashMap<&'s [u8], (Intrinsic, &'s str)>,
    pub attribute_groups: FxHashMap<u32, FunctionAttributes>,
}

impl<'s> Names<'s> {
    pub fn first_undefined_type(&self) -> Option<(&Name<'s>, usize)> {
        self.types.iter().filter_map(|(name, (_, mention))| Some((name, (*mention)?))).min_by_key(|found| found.1)
    }
}

pub struct Syntax<'a, 's> {
    pub cursor: &'a mut Cursor<'s>,
    pub names: &'a mut Names<'s>,
    pub unit: &'a mut Unit,
}

impl<'s> Syntax<'_, 's> {
    /// Items separated by commas, up to and with `close`.
    pub fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.cursor.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.cursor.eat(b',') {
                return self.cursor.expect(close);
            }
        }
    }

    pub fn deeper(&self, depth: u32) -> Result<u32> {
        if depth < NESTING_LIMIT {
            return Ok(depth + 1);
        }
        too_large(format!("nesting is limited to {NESTING_LIMIT} levels")).or_at(self.cursor.position)
    }

    pub fn symbol(&mut self, name: Name<'s>, position: usize) -> SymbolId {
        *self.names.symbols.entry(name).or_insert_with_key(|name| {
            let prefix = if matches!(name, Name::Number(_)) { "__unnamed_" } else { "" };
            // A leading byte of one asks that the name not be decorated, and no name is.
            self.unit.mention(format!("{prefix}{}", name.to_string().trim_start_matches('\x01')), position)
        })
    }

    pub fn named_type(&mut self, name: Name<'s>, position: usize) -> TypeId {
        self.names
            .types
            .entry(name)
            .or_insert_with_key(|name| (self.unit.types.new_named(name.to_string()), Some(position)))
            .0
    }

    /// `addrspace(N)`, or else 0.
    #[inline]
    pub fn address_space(&mut self) -> Result<u32> {
        if !self.cursor.eat_word(b"addrspace") {
            return Ok(0);
        }
        self.cursor.expect(b'(')?;
        let space = match self.cursor.peek() {
            b'"' => match &*self.cursor.string()? {
                b"A" => 5,
                b"G" => 1,
                _ => 0,
            },
            _ => self.cursor.small_number()?,
        };
        self.cursor.expect(b')').map(|()| space)
    }

    #[inline]
    pub fn ty(&mut self) -> Result<TypeId> {
        // The commonest types, before a local's name or a number, so that no suffix can follow.
        let (ty, length) = match self.cursor.rest() {
            [b'i', b'3', b'2', b' ', b'%' | b'0'..=b'9', ..] => (TypeId::I32, 4),
            [b'i', b'6', b'4', b' ', b'%' | b'0'..=b'9', ..] => (TypeId::I64, 4),
            [b'f', b'l', b'o', b'a', b't', b' ', b'%' | b'0'..=b'9', ..] => (TypeId::FLOAT, 6),
            _ => return self.nested_type(0),
        };
        self.cursor.position += length;
        Ok(ty)
    }

    fn nested_type(&mut self, depth: u32) -> Result<TypeId> {
        let start = self.cursor.position;
        let ty =
            if let Some((bits, length)) = (self.cursor.peek() == b'i').then(|| self.cursor.peek_digits(1)).flatten() {
                self.cursor.advance(length + 1);
                self.unit.types.int(bits).or_at(start)?
            } else if self.cursor.eat_word(b"float") {
                TypeId::FLOAT
            } else if self.cursor.eat_word(b"ptr") {
                let space = self.address_space()?;
                self.unit.types.pointer(space)
            } else {
                self.other_type(depth).or_at(start)?
            };
        if matches!(self.cursor.peek(), b'*' | b'(' | b'a') { self.type_suffixes(ty, depth) } else { Ok(ty) }
    }

    /// Function types, and the typed pointers of older LLVM.
    fn type_suffixes(&mut self, mut ty: TypeId, depth: u32) -> Result<TypeId> {
        loop {
            let before = *self.cursor;
            let space = self.address_space()?;
            if self.cursor.eat(b'*') {
                ty = self.unit.types.pointer(space);
                continue;
            }
            *self.cursor = before;
            if !self.cursor.eat(b'(') {
                return Ok(ty);
            }
            let (mut params, mut is_variadic, depth) = (Vec::new(), false, self.deeper(depth)?);
            self.list(b')', |this| {
                is_variadic = this.cursor.eat_word(b"...");
                if !is_variadic {
                    params.push(this.nested_type(depth)?);
                }
                Ok(())
            })?;
            ty = self.unit.types.intern(Kind::Function { result: ty, params: params.into(), is_variadic });
        }
    }

    fn other_type(&mut self, depth: u32) -> Result<TypeId> {
        let (start, depth) = (*self.cursor, self.deeper(depth)?);
        let kind = match start.peek() {
            b'%' => return self.cursor.sigil_name().map(|name| self.named_type(name, start.position)),
            b'{' => self.struct_type(false, depth)?,
            open @ (b'<' | b'[') => {
                self.cursor.advance(1);
                if open == b'<' && self.cursor.peek() == b'{' {
                    let kind = self.struct_type(true, depth)?;
                    self.cursor.expect(b'>')?;
                    return Ok(self.unit.types.intern(kind));
                }
                let is_scalable = self.cursor.eat_word(b"vscale") && self.cursor.eat_word(b"x");
                let count = self.cursor.number()?;
                self.cursor.expect_word(b"x")?;
                let element = self.nested_type(depth)?;
                self.cursor.expect(if open == b'<' { b'>' } else { b']' })?;
                match open {
                    _ if is_scalable => Kind::Foreign("<vscale x ...>"),
                    b'<' => return self.unit.types.vector(element, count),
                    _ => Kind::Array(element, count),
                }
            }
            _ => match self.cursor.word() {
                b"void" => return Ok(TypeId::VOID),
                b"label" => return Ok(TypeId::LABEL),
                b"double" => return Ok(TypeId::DOUBLE),
                b"half" => return Ok(TypeId::HALF),
                b"bfloat" => return Ok(TypeId::BFLOAT),
                b"metadata" => return Ok(TypeId::METADATA),
                b"token" => return Ok(TypeId::TOKEN),
                b"fp128" => Kind::Foreign("fp128"),
                b"x86_fp80" => Kind::Foreign("x86_fp80"),
                b"ppc_fp128" => Kind::Foreign("ppc_fp128"),
                b"target" => self.cursor.skip_arguments().map(|()| Kind::Foreign("target(...)"))?,
                _ => return start.expected("a type"),
            },
        };
        Ok(self.unit.types.intern(kind))
    }

    fn struct_type(&mut self, packed: bool, depth: u32) -> Result<Kind> {
        let mut fields = Vec::new();
        self.cursor.expect(b'{')?;
        self.list(b'}', |this| this.nested_type(depth).map(|field| fields.push(field)))?;
        Ok(Kind::Struct { fields: fields.into(), packed })
    }

    /// `!kind !node`.
    #[inline]
    pub fn attachment(&mut self) -> Result<(&'s [u8], NodeId)> {
        self.cursor.position += 1;
        let kind = self.cursor.word();
        if self.cursor.peek() != b'!' {
            return self.cursor.expected("a metadata node");
        }
        Ok((kind, self.node_reference(0)?))
    }

    #[inline]
    fn node_reference(&mut self, depth: u32) -> Result<NodeId> {
        if let Some((number, length)) = self.cursor.peek_digits(1) {
            self.cursor.advance(length + 1);
            return Ok(number.min(u32::MAX.into()));
        }
        let items = self.metadata_node(depth)?;
        Ok(self.unit.metadata.add_unnumbered(items))
    }

    /// A tuple's items, or none for a node of debug information.
    pub fn metadata_node(&mut self, depth: u32) -> Result<Vec<Item>> {
        let (mut items, depth) = (Vec::new(), self.deeper(depth)?);
        self.cursor.expect(b'!')?;
        if self.cursor.eat(b'{') {
            self.list(b'}', |this| this.metadata_item(depth).map(|item| items.push(item)))?;
        } else if self.cursor.word().is_empty() || self.cursor.peek() != b'(' {
            return self.cursor.expected("a metadata node");
        } else {
            self.cursor.skip_arguments()?;
        }
        Ok(items)
    }

    pub fn metadata_item(&mut self, depth: u32) -> Result<Item> {
        if self.cursor.eat_word(b"null") {
            return Ok(Item::Other);
        }
        self.cursor.eat_word(b"distinct");
        if self.cursor.peek() != b'!' {
            let ty = self.ty()?;
            if matches!(self.cursor.peek(), b'%' | b'@') {
                return self.cursor.sigil_name().map(|_| Item::Other);
            }
            let constant = self.constant(ty, depth)?;
            return Ok(Item::Value(ty, if let Form::Bits(bits) = constant.form { bits } else { 0 }));
        }
        if self.cursor.peek_at(1) == b'"' {
            self.cursor.position += 1;
            return self.cursor.string().map(|bytes| Item::String(bytes.into_owned()));
        }
        self.node_reference(depth).map(Item::Node)
    }

    /// Use lists mean nothing to the code.
    pub fn skip_use_list_order(&mut self) -> Result<()> {
        let mut last = b',';
        // The permutation is the first list in braces that follows a comma.
        while let byte = self.cursor.peek()
            && !(byte == b'{'
                && last == b','
                && self.cursor.rest()[1..].trim_ascii_start().first().is_some_and(u8::is_ascii_digit))
        {
            if self.cursor.is_at_end() {
                return self.cursor.expected("a list of indices");
            }
            self.cursor.advance(1);
            last = byte;
        }
        self.cursor.skip_brackets(b'{', b'}')
    }
}

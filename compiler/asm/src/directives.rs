//! The directives for sections, symbols and data.

use amdc_isa::text::Cursor;
use amdc_object::{Binding, Note, SectionKind, SymbolKind, Visibility, metadata};
use amdc_target::Target;

use crate::assembler::{Assembler, FixupKind, Result};
use crate::source::Lines;
use crate::{Options, yaml};

/// The most bytes that `.fill`, `.zero`, `.comm` and alignment may add to a file.
const MAX_FILLED_BYTES: u64 = 256 << 20;
/// ELF numbers sections in 16 bits, and each may bring another for its relocations.
const MAX_SECTIONS: u32 = 32_000;
const S_NOP: u32 = 0xbf80_0000;
/// The note that names the target outside HSA.
pub(crate) const ISA_NAME_NOTE: u32 = 11;

/// Whether a number can be stored in this many bytes, as signed or as unsigned.
pub(crate) fn fits(value: i64, bytes: usize) -> bool {
    bytes >= 8 || (-(1 << (8 * bytes - 1))..1 << (8 * bytes)).contains(&value)
}

impl Assembler<'_, '_> {
    pub fn directive(&mut self, start: Cursor<'_>, lines: &mut Lines<'_>) -> Result {
        let mut cursor = start;
        if self.conditional(&mut cursor)? || self.repetition(start, lines)? {
            return Ok(());
        }
        self.listing.iter_mut().for_each(|listing| listing.line("\t", start.rest()));
        let (name, cursor) = (cursor.word().to_ascii_lowercase(), &mut cursor);
        match name.as_str() {
            ".set" | ".equ" => {
                let name = cursor.symbol()?;
                cursor.expect(b',')?;
                return self.set(name, *cursor);
            }
            ".globl" | ".global" | ".weak" | ".local" | ".hidden" | ".protected" | ".internal" => {
                self.attribute(&name, cursor)?
            }
            ".type" => self.symbol_type(cursor)?,
            ".size" => {
                let (at, id) = (self.offset_of(cursor.position()), self.symbols.named(cursor.symbol()?));
                cursor.expect(b',')?;
                let formula = self.formula(cursor)?;
                self.sizes.push((id, formula, at));
            }
            ".byte" => self.integers(1, cursor)?,
            ".short" | ".2byte" | ".hword" | ".value" => self.integers(2, cursor)?,
            ".long" | ".int" | ".4byte" => self.integers(4, cursor)?,
            ".quad" | ".8byte" => self.integers(8, cursor)?,
            ".float" | ".single" | ".double" => self.floats(name == ".double", cursor)?,
            ".ascii" | ".asciz" | ".string" => self.strings(name != ".ascii", cursor)?,
            ".uleb128" | ".sleb128" => self.leb128(name == ".sleb128", cursor)?,
            ".zero" | ".space" | ".skip" | ".fill" => self.fill(name == ".fill", cursor)?,
            ".p2align" | ".p2alignw" | ".p2alignl" | ".align" | ".balign" | ".balignw" | ".balignl" => {
                self.align(&name, cursor)?
            }
            ".error" | ".err" => return Err(start.error(cursor.quoted().unwrap_or("`.err` was reached").to_owned())),
            // Debug information and hints for the linker, which do not change the code.
            ".file" | ".loc" | ".ident" | ".addrsig" | ".addrsig_sym" | ".extern" => return Ok(()),
            _ if name.starts_with(".cfi_") => return Ok(()),
            _ => {
                let options =
                    self.options.ok_or_else(|| start.error(format!("`{name}` cannot be used in inline assembly")))?;
                self.file_directive(&name, options, start, cursor, lines)?;
            }
        }
        cursor.expect_end()
    }

    fn file_directive(
        &mut self,
        name: &str,
        options: Options,
        start: Cursor<'_>,
        cursor: &mut Cursor<'_>,
        lines: &mut Lines<'_>,
    ) -> Result {
        match name {
            ".text" | ".data" | ".bss" | ".rodata" => self.section = self.section_named(name, usual_kind(name)),
            ".section" | ".pushsection" => {
                self.section_stack.extend((name == ".pushsection").then_some(self.section));
                self.choose_section(cursor)?;
            }
            ".popsection" => {
                self.section =
                    self.section_stack.pop().ok_or_else(|| start.error("`.popsection` has no `.pushsection`"))?
            }
            ".comm" | ".lcomm" => self.common(name == ".comm", cursor)?,
            ".amdgcn_target" | ".amd_amdgpu_isa" => {
                let (at, id) = (*cursor, cursor.quoted()?);
                let named = id.splitn(5, '-').nth(4).ok_or("expected a triple and a target id".into());
                let named = named
                    .and_then(|id| id.parse::<Target>().map_err(|error| error.to_string()))
                    .map_err(|message| at.error(message))?;
                if named.processor != options.target.processor
                    || (named != options.target && options.target != Target::new(named.processor))
                {
                    return Err(at.error(format!("the file is for {named}, but the target is {}", options.target)));
                }
                self.options = Some(Options { target: named, ..options });
                if name == ".amd_amdgpu_isa" {
                    self.object.notes.push(Note { owner: "AMD".into(), kind: ISA_NAME_NOTE, data: id.into() });
                }
            }
            ".amdhsa_code_object_version" => {
                self.options = Some(Options { code_object_version: self.number(cursor, 4..=6)? as u8, ..options });
            }
            ".amdhsa_kernel" => self.kernel(start, cursor, lines)?,
            ".amdgpu_metadata" | ".amdgpu_pal_metadata" => {
                let (offset, text) = self.block(name, start, lines)?;
                match yaml::parse(text) {
                    Ok(tree) => self.object.notes.push(Note::metadata(metadata::encode_tree(tree))),
                    Err((at, message)) => {
                        self.report(self.blocks.origin().unwrap_or(offset + at), format!("invalid metadata: {message}"))
                    }
                }
            }
            ".amd_kernel_code_t" => {
                self.block(name, start, lines)?;
                return Err(
                    start.error("`.amd_kernel_code_t` belongs to code object version 2, which is not supported")
                );
            }
            ".amdgpu_lds" | ".include" | ".incbin" => return Err(start.error(format!("`{name}` is not supported"))),
            _ => return Err(start.error(format!("unknown directive `{name}`"))),
        }
        Ok(())
    }

    /// The text between a directive such as `.amdhsa_kernel` and its `.end_amdhsa_kernel`, and its offset.
    pub fn block<'a>(&mut self, name: &str, start: Cursor<'_>, lines: &mut Lines<'a>) -> Result<(usize, &'a str)> {
        let end = format!(".end_{}", &name[1..]);
        let (offset, text) =
            lines.take_until(|word| word == end).ok_or_else(|| start.error(format!("there is no `{end}` for this")))?;
        if let Some(listing) = &mut self.listing {
            text.lines().for_each(|line| listing.line("", line));
            listing.line("\t", &end);
        }
        Ok((offset, text))
    }

    fn choose_section(&mut self, cursor: &mut Cursor<'_>) -> Result {
        let bare = cursor.rest().split([',', ' ', '\t']).next().unwrap_or_default();
        let name = if bare.starts_with('"') || bare.is_empty() {
            cursor.symbol()?
        } else {
            cursor.advance(bare.len());
            bare
        };
        let mut kind = usual_kind(name);
        if cursor.eat(b',') {
            let flags = cursor.quoted()?;
            kind = match () {
                () if cursor.rest().contains("nobits") => SectionKind::Zeroed,
                () if flags.contains('x') => SectionKind::Text,
                () if flags.contains('w') => SectionKind::Data,
                () if flags.contains('a') => SectionKind::ReadOnly,
                () => kind,
            };
            // The type, entry size and group matter only to a linker that merges files.
            cursor.advance(cursor.rest().len());
        }
        self.section = self.section_named(name, kind);
        if self.section.0 >= MAX_SECTIONS {
            return Err(cursor.error(format!("a file is limited to {MAX_SECTIONS} sections")));
        }
        Ok(())
    }

    /// Calls `item` for each element of a list with commas, which may be empty.
    fn list<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        mut item: impl FnMut(&mut Self, &mut Cursor<'a>) -> Result,
    ) -> Result {
        while !cursor.is_at_end() {
            item(self, cursor)?;
            if !cursor.eat(b',') {
                break;
            }
        }
        Ok(())
    }

    fn attribute(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result {
        self.list(cursor, |this, cursor| {
            let id = this.symbols.named(cursor.symbol()?);
            match directive {
                ".weak" => this.symbols[id].binding = Some(Binding::Weak),
                ".local" => this.symbols[id].binding = Some(Binding::Local),
                ".hidden" | ".internal" => this.symbols[id].visibility = Visibility::Hidden,
                ".protected" => this.symbols[id].visibility = Visibility::Protected,
                _ => this.symbols[id].binding = Some(Binding::Global),
            }
            Ok(())
        })
    }

    fn symbol_type(&mut self, cursor: &mut Cursor<'_>) -> Result {
        let id = self.symbols.named(cursor.symbol()?);
        b",@%".iter().for_each(|mark| _ = cursor.eat(*mark));
        let start = *cursor;
        self.symbols[id].kind = match cursor.symbol()? {
            "function" | "STT_FUNC" => SymbolKind::Function,
            "object" | "STT_OBJECT" => SymbolKind::Object,
            "notype" | "STT_NOTYPE" => SymbolKind::Untyped,
            _ => return Err(start.error("expected `@function`, `@object` or `@notype`")),
        };
        Ok(())
    }

    fn integers(&mut self, size: usize, cursor: &mut Cursor<'_>) -> Result {
        self.list(cursor, |this, cursor| {
            let (start, expr) = (*cursor, cursor.expression(&this.symbols)?);
            match expr.as_constant() {
                Some(value) if !fits(value, size) => {
                    return Err(start.error(format!("the value does not fit in {} bits", 8 * size)));
                }
                Some(_) => {}
                None => this.add_fixup(&expr, FixupKind::Data(size), 0, start.position())?,
            }
            this.emit(&expr.as_constant().unwrap_or(0).to_le_bytes()[..size], start.position())
        })
    }

    fn floats(&mut self, is_double: bool, cursor: &mut Cursor<'_>) -> Result {
        self.list(cursor, |this, cursor| {
            let at = cursor.position();
            let value = cursor
                .float()
                .map_or_else(|| this.number(cursor, i64::MIN..=i64::MAX).map(|integer| integer as f64), Ok)?;
            if is_double { this.emit(&value.to_le_bytes(), at) } else { this.emit(&(value as f32).to_le_bytes(), at) }
        })
    }

    fn strings(&mut self, is_terminated: bool, cursor: &mut Cursor<'_>) -> Result {
        self.list(cursor, |this, cursor| {
            let start = *cursor;
            let mut bytes =
                unescape(cursor.quoted()?).ok_or_else(|| start.error("the string has an unknown escape"))?;
            bytes.extend(is_terminated.then_some(0));
            this.emit(&bytes, start.position())
        })
    }

    fn leb128(&mut self, is_signed: bool, cursor: &mut Cursor<'_>) -> Result {
        self.list(cursor, |this, cursor| {
            let (at, number) = (cursor.position(), this.number(cursor, i64::MIN..=i64::MAX)?);
            let value = if is_signed { i128::from(number) } else { i128::from(number as u64) };
            let bits =
                128 - if value < 0 { value.leading_ones() } else { value.leading_zeros() } + u32::from(is_signed);
            let count = bits.div_ceil(7).max(1);
            (0..count).try_for_each(|index| {
                this.emit(&[(value >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < count) << 7], at)
            })
        })
    }

    /// The number after the next comma, if there is one.
    fn optional(&mut self, cursor: &mut Cursor<'_>, range: std::ops::RangeInclusive<i64>) -> Result<Option<i64>> {
        if cursor.eat(b',') && cursor.byte(0) != b',' { self.number(cursor, range).map(Some) } else { Ok(None) }
    }

    fn count_filling(&mut self, bytes: u64, start: Cursor<'_>) -> Result {
        self.filled = self.filled.saturating_add(bytes);
        if self.filled > MAX_FILLED_BYTES {
            return Err(
                start.error(format!("filling and alignment are limited to {} MiB in all", MAX_FILLED_BYTES >> 20))
            );
        }
        Ok(())
    }

    fn repeat(&mut self, pattern: &[u8], count: u64, start: Cursor<'_>) -> Result {
        self.count_filling(count.saturating_mul(pattern.len() as u64), start)?;
        self.emit(&pattern.repeat(count as usize), start.position())
    }

    fn fill(&mut self, has_size: bool, cursor: &mut Cursor<'_>) -> Result {
        let (start, count) = (*cursor, self.number(cursor, 0..=i64::MAX)?);
        let size = if has_size { self.optional(cursor, 0..=8)? } else { None };
        let value = self.optional(cursor, i64::MIN..=i64::MAX)?.unwrap_or(0);
        self.repeat(&u64::from(value as u32).to_le_bytes()[..size.unwrap_or(1) as usize], count as u64, start)
    }

    fn align(&mut self, directive: &str, cursor: &mut Cursor<'_>) -> Result {
        let start = *cursor;
        let alignment = if directive.starts_with(".p2") {
            1 << self.number(cursor, 0..=24)?
        } else {
            self.number(cursor, 0..=1 << 24)?.max(1) as u64
        };
        let (value, limit) = (self.optional(cursor, i64::MIN..=i64::MAX)?, self.optional(cursor, 0..=i64::MAX)?);
        if !alignment.is_power_of_two() {
            return Err(start.error("an alignment must be a power of two"));
        }
        // The file is padded before the section, too.
        let growth = alignment.saturating_sub(self.object[self.section].align);
        self.count_filling(growth, start)?;
        let section = &mut self.object[self.section];
        section.align = section.align.max(alignment);
        let padding = section.size().next_multiple_of(alignment) - section.size();
        let (size, value) = match (directive.as_bytes().last(), value.unwrap_or(0)) {
            (Some(b'l'), value) => (4, value),
            (Some(b'w'), value) => (2, value),
            (_, 0) if section.kind == SectionKind::Text => (4, S_NOP.into()),
            (_, value) => (1, value),
        };
        if limit.is_some_and(|limit| padding > limit as u64) {
            return Ok(());
        }
        self.repeat(&[0], padding % size, start)?;
        self.repeat(&value.to_le_bytes()[..size as usize], padding / size, start)
    }

    /// There is no other file to merge a common symbol with, so it is defined in `.bss`.
    fn common(&mut self, is_global: bool, cursor: &mut Cursor<'_>) -> Result {
        let (start, name) = (*cursor, cursor.symbol()?);
        cursor.expect(b',')?;
        let (size, alignment) = (
            self.number(cursor, 0..=MAX_FILLED_BYTES as i64)? as u64,
            self.optional(cursor, 1..=1 << 24)?.unwrap_or(1) as u64,
        );
        let bss = self.section_named(".bss", SectionKind::Zeroed);
        let offset = self.object[bss].align_to(alignment.next_power_of_two());
        self.object[bss].zeroed_size += size;
        let id = self.symbols.define_label(name, (bss, offset)).map_err(|message| start.error(message))?;
        let symbol = &mut self.symbols[id];
        (symbol.kind, symbol.size, symbol.binding) =
            (SymbolKind::Object, size, symbol.binding.or(is_global.then_some(Binding::Global)));
        Ok(())
    }
}

fn usual_kind(name: &str) -> SectionKind {
    match name.split('.').nth(1) {
        Some("text") => SectionKind::Text,
        Some("rodata") => SectionKind::ReadOnly,
        Some("data") => SectionKind::Data,
        Some("bss") => SectionKind::Zeroed,
        _ => SectionKind::Unloaded,
    }
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let digits =
            |text: &str, radix, most| text.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let (byte, length) = match escape.bytes().next()? {
            b'0'..=b'7' => (u8::from_str_radix(&escape[..digits(escape, 8, 3)], 8).ok()?, digits(escape, 8, 3)),
            b'x' => (
                u8::from_str_radix(&escape[1..][..digits(&escape[1..], 16, 2)], 16).ok()?,
                1 + digits(&escape[1..], 16, 2),
            ),
            letter => (b"\x08\x0c\n\r\t\"\\"[b"bfnrt\"\\".iter().position(|known| *known == letter)?], 1),
        };
        bytes.push(byte);
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Some(bytes)
}

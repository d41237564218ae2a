//! The pass over the text: labels and instructions, and the dispatch of everything else.

use amdc_isa::text::{self, Cursor, Expr, Scope, SyntaxError};
use amdc_isa::{Generation, Inst, Isa};
use amdc_object::{Object, Section, SectionId, SectionKind};
use rustc_hash::FxHashMap;

use crate::blocks::Blocks;
use crate::kernel::Kernel;
use crate::source::{self, Lines};
use crate::symbols::{Definition, Formula, Id, Symbols, Value};
use crate::{Diagnostic, Listing, Options};

const NEXT_FREE: [&str; 2] = [".amdgcn.next_free_sgpr", ".amdgcn.next_free_vgpr"];

pub(crate) type Result<T = ()> = std::result::Result<T, SyntaxError>;

pub(crate) struct Assembler<'l, 'w> {
    pub isa: Isa,
    /// `None` for a snippet, which has one section and no descriptors.
    pub options: Option<Options>,
    pub listing: Option<&'l mut Listing<'w>>,
    pub object: Object,
    pub section: SectionId,
    pub section_stack: Vec<SectionId>,
    pub symbols: Symbols,
    pub fixups: Vec<Fixup>,
    pub sizes: Vec<(Id, Formula, usize)>,
    pub kernels: Vec<Kernel>,
    pub blocks: Blocks,
    pub diagnostics: Vec<Diagnostic>,
    /// The bytes that directives have added without spelling them out.
    pub filled: u64,
    /// The offset of the current line.
    pub line: usize,
    counts_registers: bool,
    section_ids: FxHashMap<String, SectionId>,
}

/// Bytes whose value was not known when they were placed.
pub(crate) struct Fixup {
    pub section: SectionId,
    pub offset: u64,
    pub kind: FixupKind,
    pub formula: Formula,
    pub source_offset: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FixupKind {
    Branch,
    Literal,
    Data(usize),
}

impl<'l, 'w> Assembler<'l, 'w> {
    pub fn new(isa: Isa, options: Option<Options>, listing: Option<&'l mut Listing<'w>>) -> Self {
        let mut object = Object::default();
        object.sections.push(Section { align: 4, ..Section::new(".text", SectionKind::Text) });
        Self {
            isa,
            options,
            listing,
            object,
            section: SectionId(0),
            section_stack: Vec::new(),
            symbols: Symbols::new(isa),
            fixups: Vec::new(),
            sizes: Vec::new(),
            kernels: Vec::new(),
            blocks: Blocks::default(),
            diagnostics: Vec::new(),
            filled: 0,
            line: 0,
            counts_registers: false,
            section_ids: FxHashMap::from_iter([(".text".to_owned(), SectionId(0))]),
        }
    }

    pub fn run(mut self, text: &str) -> std::result::Result<Object, Vec<Diagnostic>> {
        let unclosed = |offset| vec![Diagnostic { offset, message: "the comment has no `*/`".into() }];
        let text = source::without_block_comments(text).map_err(unclosed)?;
        self.counts_registers = memchr::memmem::find(text.as_bytes(), b".amdgcn.next_free_").is_some();
        let generation = 6 + self.isa.generation() as i64 - Generation::Gfx6 as i64;
        for (name, value) in [(".amdgcn.gfx_generation_number", generation), (NEXT_FREE[0], 0), (NEXT_FREE[1], 0)] {
            let id = self.symbols.named(name);
            self.symbols[id].definition = Definition::Value(Value::number(value));
        }
        self.read(&text);
        self.finish()
    }

    /// Assembles a text: the file, or an expansion.
    pub fn read(&mut self, text: &str) {
        let mut lines = Lines::new(text);
        while let Some((offset, line)) = lines.next() {
            self.line = offset;
            if let Err(error) = self.statement(Cursor::new(source::statement(line)), &mut lines) {
                self.report(self.offset_of(error.at), error.message.into());
            }
        }
    }

    /// The offset in the file of a position in the current line. An expansion counts as the line that caused it.
    pub fn offset_of(&self, position: usize) -> usize {
        self.blocks.origin().unwrap_or(self.line + position)
    }

    pub fn report(&mut self, offset: usize, message: String) {
        let diagnostic = Diagnostic { offset, message };
        if self.diagnostics.last() != Some(&diagnostic) {
            self.diagnostics.push(diagnostic);
        }
    }

    /// The section of this name, which is added if there is none yet.
    pub fn section_named(&mut self, name: &str, kind: SectionKind) -> SectionId {
        let sections = &mut self.object.sections;
        *self.section_ids.entry(name.to_owned()).or_insert_with(|| {
            sections.push(Section::new(name, kind));
            SectionId(sections.len() as u32 - 1)
        })
    }

    pub fn here(&self) -> (SectionId, u64) {
        (self.section, self.object[self.section].size())
    }

    #[inline]
    fn statement(&mut self, mut cursor: Cursor<'_>, lines: &mut Lines<'_>) -> Result {
        if self.blocks.is_skipping() {
            return self.conditional(&mut cursor).map(|_| ());
        }
        while !cursor.is_at_end() {
            let (start, name) =
                (cursor, cursor.symbol().map_err(|_| cursor.error("expected an instruction, a directive or a label"))?);
            if cursor.eat(b':') {
                self.symbols.define_label(name, self.here()).map_err(|message| start.error(message))?;
                self.listing.iter_mut().for_each(|listing| listing.line("", cursor.since(start.position())));
            } else if cursor.eat(b'=') {
                self.listing.iter_mut().for_each(|listing| listing.line("", start.rest()));
                return self.set(name, cursor);
            } else if self.blocks.has_macro(name) {
                return self.expand_macro(name, cursor);
            } else if name.starts_with('.') {
                return self.directive(start, lines);
            } else {
                return self.instruction(start);
            }
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, mut cursor: Cursor<'_>) -> Result {
        let (start, formula) = (cursor, self.formula(&mut cursor)?);
        cursor.expect_end()?;
        self.symbols.set(name, formula).map_err(|message| start.error(message))
    }

    pub fn formula(&mut self, cursor: &mut Cursor<'_>) -> Result<Formula> {
        let (start, expr) = (cursor.position(), cursor.expression(&self.symbols)?);
        self.bind(&expr, start)
    }

    fn bind(&mut self, expr: &Expr<'_>, at: usize) -> Result<Formula> {
        self.symbols.bind(expr, self.here()).map_err(|message| SyntaxError::new(at, message))
    }

    /// An expression whose value is known here, and lies in `range`.
    pub fn number(&mut self, cursor: &mut Cursor<'_>, range: std::ops::RangeInclusive<i64>) -> Result<i64> {
        let (start, formula) = (*cursor, self.formula(cursor)?);
        let number =
            self.symbols.evaluate_early(&formula).and_then(Value::as_number).map_err(|message| start.error(message))?;
        if range.contains(&number) {
            Ok(number)
        } else {
            Err(start.error(format!("expected a number from {} to {}", range.start(), range.end())))
        }
    }

    /// Appends bytes to the current section.
    #[inline]
    pub fn emit(&mut self, bytes: &[u8], at: usize) -> Result {
        let section = &mut self.object[self.section];
        match section.kind {
            SectionKind::Zeroed if bytes.iter().any(|byte| *byte != 0) => {
                return Err(SyntaxError::new(at, format!("{} holds only zeros", section.name)));
            }
            SectionKind::Zeroed => section.zeroed_size += bytes.len() as u64,
            _ => section.data.extend_from_slice(bytes),
        }
        Ok(())
    }

    /// Notes that the bytes `ahead` of here take an expression's value.
    pub fn add_fixup(&mut self, expr: &Expr<'_>, kind: FixupKind, ahead: usize, at: usize) -> Result {
        let ((section, offset), formula) = (self.here(), self.bind(expr, at)?);
        if self.object[section].kind == SectionKind::Zeroed {
            return Err(SyntaxError::new(at, format!("{} holds only zeros", self.object[section].name)));
        }
        self.fixups.push(Fixup {
            section,
            offset: offset + ahead as u64,
            kind,
            formula,
            source_offset: self.offset_of(at),
        });
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, cursor: Cursor<'_>) -> Result {
        let parsed = text::parse(self.isa, cursor, &self.symbols)?;
        if let Some(fixup) = &parsed.fixup {
            let (kind, ahead) =
                if fixup.is_branch { (FixupKind::Branch, 0) } else { (FixupKind::Literal, parsed.bytes.len() - 4) };
            self.add_fixup(&fixup.expr, kind, ahead, fixup.at)?;
        }
        if self.counts_registers {
            self.count_registers(&parsed.inst);
        }
        if let Some(listing) = &mut self.listing {
            listing.parsed(self.isa, &parsed);
        }
        self.emit(&parsed.bytes, cursor.position())
    }

    /// Keeps `.amdgcn.next_free_sgpr` and `.amdgcn.next_free_vgpr` above every register used so far.
    fn count_registers(&mut self, inst: &Inst) {
        let Some(facts) = self.isa.facts(inst.op) else { return };
        let mut note = |run: amdc_isa::Registers| {
            let (name, end) =
                (NEXT_FREE[usize::from(run.first.is_vgpr())], i64::from(run.first.index()) + i64::from(run.dwords));
            if (run.first.is_vgpr() || run.first.is_sgpr())
                && self.symbols.constant(name).is_some_and(|known| known < end)
            {
                let id = self.symbols.named(name);
                self.symbols[id].definition = Definition::Value(Value::number(end));
            }
        };
        inst.for_each_def(self.isa, facts, &mut note);
        inst.for_each_src(self.isa, facts, &mut note);
    }
}

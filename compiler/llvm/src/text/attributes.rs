//! The syntax of calling conventions and attributes.

use amdc_ir::{Convention, ParamFlags};

use super::cursor::lossy;
use super::syntax::Syntax;
use crate::attributes::{FunctionAttributes, ParamAttributes, convention_numbered};
use crate::{Locate, Result, unsupported};

impl Syntax<'_, '_> {
    pub fn convention(&mut self) -> Result<Convention> {
        let start = self.cursor.position;
        let word = self.cursor.peek_word();
        let convention = match word {
            b"ccc" | b"fastcc" | b"coldcc" | b"spir_func" => Convention::C,
            b"amdgpu_kernel" | b"spir_kernel" => Convention::Kernel,
            b"amdgpu_gfx" => Convention::Gfx,
            b"amdgpu_cs" => Convention::Compute,
            b"amdgpu_ps" => Convention::Pixel,
            b"amdgpu_vs" => Convention::Vertex,
            b"amdgpu_gs" => Convention::Geometry,
            b"amdgpu_hs" => Convention::Hull,
            b"amdgpu_es" => Convention::Export,
            b"amdgpu_ls" => Convention::Local,
            b"amdgpu_cs_chain" => Convention::Chain,
            b"amdgpu_cs_chain_preserve" => Convention::ChainPreserve,
            [b'c', b'c', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => {
                self.cursor.advance(2);
                return convention_numbered(self.cursor.number()?).or_at(start);
            }
            _ if word.ends_with(b"cc") || word.starts_with(b"amdgpu_") || word.starts_with(b"ptx_") => {
                return unsupported(format!("the calling convention {} is not supported", lossy(word))).or_at(start);
            }
            _ => return Ok(Convention::C),
        };
        self.cursor.advance(word.len());
        Ok(convention)
    }

    #[inline]
    pub fn parameter_attributes(&mut self) -> Result<ParamAttributes> {
        let mut attributes = ParamAttributes::default();
        while matches!(self.cursor.peek(), b'a'..=b'z' | b'"') && self.parameter_attribute(&mut attributes)? {}
        Ok(attributes)
    }

    /// False if no attribute stands here.
    fn parameter_attribute(&mut self, attributes: &mut ParamAttributes) -> Result<bool> {
        let start = *self.cursor;
        match self.cursor.word() {
            b"noundef" | b"nonnull" | b"nocapture" | b"nofree" | b"returned" | b"immarg" | b"nest" | b"writable" => {}
            b"noext" | b"dead_on_unwind" | b"allocalign" | b"allocptr" | b"swiftself" | b"swiftasync"
            | b"swifterror" => {}
            word @ (b"inreg" | b"zeroext" | b"signext" | b"noalias" | b"readonly" | b"readnone" | b"writeonly") => {
                attributes.add(word);
            }
            b"captures"
            | b"range"
            | b"dereferenceable"
            | b"dereferenceable_or_null"
            | b"nofpclass"
            | b"initializes"
            | b"sret"
            | b"elementtype"
            | b"alignstack"
            | b"dead_on_return" => self.cursor.skip_arguments()?,
            b"align" => {
                let is_enclosed = self.cursor.eat(b'(');
                attributes.align = Some(self.cursor.alignment()?);
                if is_enclosed {
                    self.cursor.expect(b')')?;
                }
            }
            word @ (b"byval" | b"byref") => {
                attributes.flags |= if word == b"byval" { ParamFlags::BYVAL } else { ParamFlags::BYREF };
                self.cursor.expect(b'(')?;
                attributes.pointee = Some(self.ty()?);
                self.cursor.expect(b')')?;
            }
            word @ (b"inalloca" | b"preallocated") => {
                return unsupported(format!("{} is not supported", lossy(word))).or_at(start.position);
            }
            b"" => drop(self.string_attribute()?),
            _ => {
                *self.cursor = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `(MODE, float: MODE)`, the newer spelling of two string attributes. A mode is `OUTPUT` or `OUTPUT|INPUT`.
    fn denormal_modes(&mut self, attributes: &mut FunctionAttributes) -> Result<()> {
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            let is_single = this.cursor.eat_word(b"float") && this.cursor.eat(b':');
            let results = this.denormal_mode()?;
            let operands = if this.cursor.eat(b'|') { this.denormal_mode()? } else { results };
            let key = if is_single { "denormal-fp-math-f32" } else { "denormal-fp-math" };
            attributes.strings.push((key.to_owned(), format!("{results},{operands}")));
            Ok(())
        })
    }

    fn denormal_mode(&mut self) -> Result<&'static str> {
        let mode = ["ieee", "preserve-sign", "positive-zero", "dynamic"]
            .into_iter()
            .find(|mode| mode.replace('-', "").as_bytes() == self.cursor.peek_word());
        let Some(mode) = mode else { return self.cursor.expected("a denormal mode") };
        self.cursor.word();
        Ok(mode)
    }

    fn string_attribute(&mut self) -> Result<(String, String)> {
        Ok((self.cursor.text()?, if self.cursor.eat(b'=') { self.cursor.text()? } else { String::new() }))
    }

    /// Within a group every word is an attribute. Elsewhere only the known ones are, since nothing ends the list.
    pub fn function_attributes(
        &mut self,
        attributes: &mut FunctionAttributes,
        groups: &mut Vec<u32>,
        in_group: bool,
    ) -> Result<()> {
        loop {
            let start = *self.cursor;
            match start.peek() {
                b'#' if start.peek_at(1).is_ascii_digit() => {
                    self.cursor.advance(1);
                    groups.push(self.cursor.small_number()?);
                }
                b'"' => {
                    attributes.strings.push(self.string_attribute()?);
                    // It was the label of the next block.
                    if self.cursor.peek() == b':' {
                        *self.cursor = start;
                        return Ok(());
                    }
                }
                b'a'..=b'z' => {
                    let word = self.cursor.word();
                    if !(in_group || is_function_attribute(word)) || self.cursor.peek() == b':' {
                        *self.cursor = start;
                        return Ok(());
                    }
                    attributes.add(word);
                    if word == b"denormal_fpenv" {
                        self.denormal_modes(attributes)?;
                    }
                    self.cursor.skip_arguments()?;
                    if in_group && self.cursor.eat(b'=') {
                        self.cursor.word();
                    }
                }
                _ => return Ok(()),
            }
        }
    }
}

#[rustfmt::skip]
fn is_function_attribute(word: &[u8]) -> bool {
    word.starts_with(b"sanitize_") || word.starts_with(b"nosanitize_") || matches!(
        word,
        b"alignstack" | b"allockind" | b"allocsize" | b"alwaysinline" | b"argmemonly" | b"builtin" | b"cold"
        | b"convergent" | b"denormal_fpenv" | b"disable_sanitizer_instrumentation" | b"hot" | b"inaccessiblemem_or_argmemonly"
        | b"inaccessiblememonly" | b"inlinehint" | b"jumptable" | b"memory" | b"minsize" | b"mustprogress" | b"naked"
        | b"nobuiltin" | b"nocallback" | b"nocf_check" | b"nocreateundeforpoison" | b"nodivergencesource"
        | b"noduplicate" | b"nofree" | b"noimplicitfloat" | b"noinline" | b"nomerge" | b"nonlazybind" | b"noprofile"
        | b"norecurse" | b"noredzone" | b"noreturn" | b"nosync" | b"nounwind" | b"null_pointer_is_valid" | b"optdebug"
        | b"optforfuzzing" | b"optnone" | b"optsize" | b"readnone" | b"readonly" | b"returns_twice" | b"safestack"
        | b"shadowcallstack" | b"skipprofile" | b"speculatable" | b"speculative_load_hardening" | b"ssp" | b"sspreq"
        | b"sspstrong" | b"strictfp" | b"uwtable" | b"vscale_range" | b"willreturn" | b"writeonly"
    )
}

//! Runs `parse`, whose result is an interface and a separate item for each body.

use std::sync::Arc;

use amdc_ir::{Body, Diagnostic, Interface, Module, Origin, Os, Severity, SymbolId};
use amdc_shader::members::Request;
use amdc_shader::parts::{Part, Seam};
use amdc_shader::pipeline::HardwareStage;
use amdc_spirv::Reflection;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::bodies::{BodyFacts, Memo, Rereader};
use super::shaders::{self, Linked};
use super::write_function;
use crate::database::Input;
use crate::history::Bodies;
use crate::item::{Item, Lazy};
use crate::runner::Runner;
use crate::stage::Counters;
use crate::{Language, Options, Outcome, Stage, Store, graph};

pub struct Parsed {
    pub interface: Arc<Interface>,
    pub interface_item: Item<Interface>,
    pub entry: Option<SymbolId>,
    pub asks_for_wave32: bool,
    pub reflection: Option<Reflection>,
    pub functions: Vec<Function>,
    /// For each function.
    pub bodies: Vec<Item<Body>>,
    supplies: Vec<Supply>,
    counters: Arc<Counters>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Function {
    pub symbol: SymbolId,
    pub symbols: Vec<SymbolId>,
    pub facts: BodyFacts,
    #[serde(skip)]
    pub origin: Origin,
    /// If it has just been read.
    #[serde(skip)]
    fresh: Option<Arc<Body>>,
}

/// What is read, with all that decides how.
#[derive(Clone, Serialize)]
pub enum Reader {
    Llvm(Item<Bytes>),
    Mir(Item<Bytes>),
    /// Array sizes and the work-group's may hang on specialization constants, so those are settled here.
    Stage(Arc<Linked>),
    Part(Arc<Part>),
}

#[derive(Clone, Serialize)]
pub struct Parse {
    reader: Reader,
    /// It can only spare work, so it is no part of the key.
    #[serde(skip)]
    store: Option<Arc<Store>>,
}

/// The stage's result.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    pub interface: Interface,
    pub functions: Vec<Function>,
    /// These three are for shaders.
    pub reflections: Vec<Reflection>,
    pub seam: Seam,
    pub instructions: usize,
}

/// An outline, with the body of each of its functions.
#[derive(Default)]
pub struct Piece {
    pub outline: Outline,
    bodies: Vec<Item<Body>>,
    supplies: Vec<Supply>,
}

/// Where the bodies of one query come from, until they have been simplified.
struct Supply {
    /// It has those that were just read. Another request that asks meanwhile may be the first to need them.
    answer: Item<Outline>,
    rereader: Arc<Rereader>,
}

impl Piece {
    pub fn read(runner: &Runner, reader: Reader) -> Outcome<Piece> {
        let shelf = runner.session.as_ref().map(|session| &session.shelf);
        let input = Parse { reader, store: shelf.map(|shelf| shelf.store.clone()) };
        let ((), answer) = runner.ask(graph::parsed, input.clone())?;
        let Some(shelf) = shelf else {
            let mut outline = answer.into_value()?;
            let bodies = outline.functions.iter_mut().map(|function| function.fresh.take().map(Item::Plain));
            let bodies = bodies.collect::<Option<_>>().ok_or_else(|| Diagnostic::internal("a body was not read"))?;
            return Ok(Piece { bodies, outline, supplies: Vec::new() });
        };
        let (mut outline, rereader) = (answer.to_value()?, Rereader::new(move || Ok(input.read(None)?.module)));
        let item = |(number, function): (usize, &mut Function)| {
            let (digest, bytes) =
                function.facts.identity.ok_or_else(|| Diagnostic::internal("a body has no digest"))?;
            let rereader = rereader.clone();
            Ok(Lazy::item(shelf, digest, bytes, function.fresh.take(), || None, move || rereader.body(number)))
        };
        let bodies = outline.functions.iter_mut().enumerate().map(item).collect::<Outcome<Vec<_>>>()?;
        Ok(Piece { outline, bodies, supplies: vec![Supply { answer, rereader }] })
    }

    /// Takes another's functions.
    pub fn append(&mut self, other: Piece) {
        self.outline.functions.extend(other.outline.functions);
        self.outline.instructions += other.outline.instructions;
        self.bodies.extend(other.bodies);
        self.supplies.extend(other.supplies);
    }
}

/// `is_for_gfx9` only changes a pipeline that [needs geometry](amdc_ir::shader::Needs::GEOMETRY).
pub fn parse(runner: &Runner, options: &Options, source: Item<Bytes>, is_for_gfx9: bool) -> Outcome<Parsed> {
    let content = source.get()?;
    let is_dxil = amdc_dxil::is_container(&content);
    let is_shader = is_dxil || options.language == Language::Spirv || amdc_spirv::is_spirv(&content);
    let (reflection, piece) = match options.language {
        _ if is_shader => {
            shaders::read(runner, &source, &request_of(options)?, is_for_gfx9).map(|(all, piece)| (Some(all), piece))?
        }
        Language::Mir => (None, Piece::read(runner, Reader::Mir(source))?),
        _ => (None, Piece::read(runner, Reader::Llvm(source))?),
    };
    let Piece { outline: Outline { interface, functions, .. }, bodies, supplies } = piece;
    if !is_shader && let Some((id, _)) = options.specializations.first() {
        return Err(Diagnostic::invalid(format!("the file has no specialization constant {id}")));
    }
    if is_dxil
        && let Some(wave) = options.wave
        && let Some(lanes) = functions.iter().find_map(|function| function.facts.wave_size)
        && u32::from(lanes) != wave.lanes()
    {
        return Err(Diagnostic::invalid(format!("the shader's WaveSize asks for {lanes} lanes, not {}", wave.lanes())));
    }
    if options.verifies_each {
        for body in &bodies {
            verify(&*body.get()?)?;
        }
    }
    let asks_for_wave32 = functions.iter().any(|function| function.facts.wave_size == Some(32));
    let find_entry = |name: &String| {
        let found = functions.iter().find(|function| interface.symbols[function.symbol.0 as usize].name == *name);
        found
            .map(|function| function.symbol)
            .ok_or_else(|| Diagnostic::invalid(format!("the file defines no function @{name}")))
    };
    let entry = if is_shader { None } else { options.entry.as_ref().map(find_entry).transpose()? };
    let interface_item = runner.hold(interface);
    Ok(Parsed {
        interface: interface_item.get()?,
        interface_item,
        entry,
        asks_for_wave32,
        reflection,
        functions,
        bodies,
        supplies,
        counters: runner.counters.clone(),
    })
}

impl Drop for Parsed {
    fn drop(&mut self) {
        self.release_bodies();
    }
}

fn request_of(options: &Options) -> Outcome<Request> {
    if matches!(options.os, Some(Os::Mesa | Os::None)) {
        return Err(Diagnostic::unsupported(
            "a shader is compiled for the triples amdgcn-amd-amdpal and amdgcn-amd-amdhsa",
        ));
    }
    Ok(Request {
        entry: options.entry.clone(),
        specializations: options.specializations.clone(),
        state: options.pipeline.clone(),
        as_kernel: options.os == Some(Os::Hsa),
    })
}

impl Parse {
    fn read(&self, memo: Option<&mut Memo>) -> Outcome<HardwareStage> {
        let plain = |module| HardwareStage { module, reflections: Vec::new(), seam: Seam::default() };
        let read = match &self.reader {
            // This reader alone checks types and dominance by itself.
            Reader::Llvm(source) => {
                return amdc_llvm::parse_with(&source.get()?, memo.map(|memo| memo as _)).map(plain);
            }
            Reader::Mir(source) => plain(amdc_mir::parse(&source.get()?)?),
            Reader::Stage(linked) => linked.read()?,
            Reader::Part(part) => plain(part.build()?),
        };
        for function in &read.module.functions {
            verify(&function.body)?;
        }
        Ok(read)
    }
}

impl Input for Parse {
    const STAGE: Stage = Stage::Parse;
    type Facts = ();
    type Result = Outline;

    fn compute(self) -> Outcome<((), Outline)> {
        let mut memo = self.store.as_deref().map(Memo::new);
        let HardwareStage { module: Module { interface, functions }, reflections, seam } = self.read(memo.as_mut())?;
        let instructions = if reflections.is_empty() { 0 } else { functions[0].body.insts().len() };
        let outlined = |(number, function): (usize, amdc_ir::Function)| {
            let (facts, fresh) = match memo.as_ref().and_then(|memo| memo.recalled(number)) {
                Some(facts) => (facts, None),
                None => (BodyFacts::of(&function, memo.is_some()), Some(Arc::new(function.body))),
            };
            Function { symbol: function.symbol, symbols: function.symbols, facts, origin: function.origin, fresh }
        };
        let functions: Vec<_> = functions.into_iter().enumerate().map(outlined).collect();
        if let Some(memo) = memo {
            memo.keep(functions.iter().map(|function| &function.facts));
        }
        Ok(((), Outline { interface, functions, reflections, seam, instructions }))
    }
}

fn verify(body: &Body) -> Outcome<()> {
    body.verify().map_err(|flaw| flaw.diagnostic(body, Severity::Invalid))
}

impl Parsed {
    pub fn functions(&self) -> Outcome<Vec<amdc_ir::Function>> {
        let copy = |(function, body): (&Function, &Item<Body>)| {
            let Function { symbol, origin, .. } = *function;
            Ok(amdc_ir::Function { symbol, body: body.to_value()?, symbols: function.symbols.clone(), origin })
        };
        self.functions.iter().zip(&self.bodies).map(copy).collect()
    }

    pub fn release_bodies(&self) {
        for body in &self.bodies {
            body.release();
        }
        for Supply { answer, rereader } in &self.supplies {
            answer.release();
            if rereader.forget() {
                self.counters.compute(Stage::Parse);
            }
        }
    }

    pub fn name(&self, symbol: SymbolId) -> &str {
        &self.interface.symbols[symbol.0 as usize].name
    }

    pub fn body_digests(&self) -> Bodies {
        self.functions
            .iter()
            .map(|function| self.name(function.symbol).to_owned())
            .zip(self.bodies.iter().map(Item::digest))
            .collect()
    }

    pub fn print(&self) -> Outcome<String> {
        let mut text = String::new();
        for (function, body) in self.functions.iter().zip(&self.bodies) {
            write_function(&mut text, self.name(function.symbol), body.get()?);
        }
        Ok(text)
    }
}

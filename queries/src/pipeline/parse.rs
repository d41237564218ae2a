//! Runs `parse`, whose result is an interface and a separate item for each body.

use std::sync::Arc;

use amdc_ir::{Body, Diagnostic, Interface, Module, Origin, Os, Severity, SymbolId};
use amdc_spirv::Reflection;
use serde::{Deserialize, Serialize};

use super::bodies::{BodyStore, StoredBody};
use super::{Bytes, write_function};
use crate::database::Runner;
use crate::history::Bodies;
use crate::item::Item;
use crate::{Language, Options, Outcome, Stage};

pub struct Parsed {
    pub interface: Arc<Interface>,
    pub interface_item: Item<Interface>,
    pub entry: Option<SymbolId>,
    pub asks_for_wave32: bool,
    pub reflection: Option<Reflection>,
    pub functions: Vec<Function<Item<Body>>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Function<B> {
    pub symbol: SymbolId,
    pub body: B,
    pub symbols: Vec<SymbolId>,
    #[serde(skip)]
    pub origin: Origin,
}

/// What decides how a file is read.
#[derive(Clone, Serialize)]
enum Reader {
    Llvm,
    Mir,
    /// Array sizes and the work-group's may hang on specialization constants, so those are settled here.
    Spirv(Box<amdc_spirv::Request>),
}

#[derive(Clone, Serialize)]
struct Input {
    source: Item<Bytes>,
    reader: Reader,
    /// It can only spare work, so it is no part of the key.
    #[serde(skip)]
    store: BodyStore,
}

/// The stage's result. Each body lies in the store by itself, where other versions of the file find it too.
#[derive(Clone, Serialize, Deserialize)]
struct Outline {
    reflection: Option<Reflection>,
    interface: Interface,
    functions: Vec<Function<StoredBody>>,
}

pub fn parse(runner: &Runner, options: &Options, source: Item<Bytes>) -> Outcome<Parsed> {
    let reader = Reader::choose(options, &source.get()?.0)?;
    let is_spirv = matches!(reader, Reader::Spirv(_));
    let input = Input { source, reader, store: BodyStore::of(runner) };
    let Outline { reflection, interface, functions } =
        runner.run(Stage::Parse, 1, input.clone(), outline)?.into_value()?;
    if let Some((id, _)) = options.specializations.first().filter(|_| !is_spirv) {
        return Err(Diagnostic::invalid(format!("the file has no specialization constant {id}")));
    }
    let functions = match input.store.open_all(functions) {
        Some(functions) => functions,
        // The store has lost a body, and reading the file puts it back.
        None => (input.store.open_all(outline(input.clone())?.functions))
            .ok_or_else(|| Diagnostic::internal("a body that was just read is missing"))?,
    };
    let mut asks_for_wave32 = false;
    for function in &functions {
        let body = function.body.get()?;
        asks_for_wave32 |= body.tables.attributes.wave_size == Some(32);
        if options.verifies_each {
            verify(&body)?;
        }
    }
    let find_entry = |name: &String| {
        let found = functions.iter().find(|function| interface.symbols[function.symbol.0 as usize].name == *name);
        found
            .map(|function| function.symbol)
            .ok_or_else(|| Diagnostic::invalid(format!("the file defines no function @{name}")))
    };
    let entry = options.entry.as_ref().filter(|_| !is_spirv).map(find_entry).transpose()?;
    let interface_item = runner.hold(interface);
    Ok(Parsed { interface: interface_item.get()?, interface_item, entry, asks_for_wave32, reflection, functions })
}

impl Reader {
    fn choose(options: &Options, source: &[u8]) -> Outcome<Reader> {
        match options.language {
            language if language != Language::Spirv && !amdc_spirv::is_spirv(source) => {
                Ok(if language == Language::Mir { Reader::Mir } else { Reader::Llvm })
            }
            _ if matches!(options.os, Some(Os::Mesa | Os::None)) => Err(Diagnostic::unsupported(
                "SPIR-V is compiled for the triples amdgcn-amd-amdpal and amdgcn-amd-amdhsa",
            )),
            _ => Ok(Reader::Spirv(Box::new(amdc_spirv::Request {
                entry: options.entry.clone(),
                specializations: options.specializations.clone(),
                state: options.pipeline.clone(),
                as_kernel: options.os == Some(Os::Hsa),
            }))),
        }
    }
}

fn outline(Input { source, reader, store }: Input) -> Outcome<Outline> {
    let (source, mut memo) = (source.get()?, store.memo());
    let (reflection, Module { interface, functions }) = match &reader {
        Reader::Llvm => (None, amdc_llvm::parse_with(&source.0, memo.as_mut().map(|memo| memo as _))?),
        Reader::Mir => (None, amdc_mir::parse(&source.0)?),
        Reader::Spirv(request) => {
            amdc_spirv::parse(&source.0, request).map(|(reflection, module)| (Some(reflection), module))?
        }
    };
    // Only LLVM's reader checks types and dominance by itself.
    if !matches!(reader, Reader::Llvm) {
        functions.iter().try_for_each(|function| verify(&function.body))?;
    }
    Ok(Outline { reflection, interface, functions: store.put_all(functions, memo) })
}

fn verify(body: &Body) -> Outcome<()> {
    body.verify().map_err(|flaw| flaw.diagnostic(body, Severity::Invalid))
}

impl Parsed {
    pub fn functions(&self) -> Outcome<Vec<amdc_ir::Function>> {
        let copy = |Function { symbol, body, symbols, origin }: &Function<Item<Body>>| {
            Ok(amdc_ir::Function {
                symbol: *symbol,
                body: (*body.get()?).clone(),
                symbols: symbols.clone(),
                origin: *origin,
            })
        };
        self.functions.iter().map(copy).collect()
    }

    pub fn name(&self, symbol: SymbolId) -> &str {
        &self.interface.symbols[symbol.0 as usize].name
    }

    pub fn body_digests(&self) -> Bodies {
        self.functions.iter().map(|function| (self.name(function.symbol).to_owned(), function.body.digest())).collect()
    }

    pub fn print(&self) -> Outcome<String> {
        let mut text = String::new();
        for function in &self.functions {
            write_function(&mut text, self.name(function.symbol), function.body.get()?);
        }
        Ok(text)
    }
}

//! The stages that every target shares: `parse` and `simplify`.

use std::sync::Arc;

use amdc_ir::{Body, Definition, Diagnostic, Initializer, Interface, Linkage, Module, Origin, Os, Severity, SymbolId};
use amdc_middle::resolve::Outline;
use amdc_middle::simplify::{self, Known, Step, Summary};
use amdc_spirv::Reflection;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Bytes, write_function};
use crate::database::Runner;
use crate::history::Bodies;
use crate::item::Item;
use crate::{Language, Options, Outcome, Stage};

/// A zeroed constant up to this size is spelled out, so that loads from it fold.
const ZEROED_CONSTANT_LIMIT: u64 = 4096;

pub struct Parsed {
    pub interface: Arc<Interface>,
    pub interface_item: Item<Interface>,
    pub entry: Option<SymbolId>,
    pub asks_for_wave32: bool,
    pub reflection: Option<Reflection>,
    functions: Vec<Function>,
}

struct Function {
    symbol: SymbolId,
    body: Item<Body>,
    symbols: Vec<SymbolId>,
    origin: Origin,
}

pub fn parse(runner: &Runner, options: &Options, source: Item<Bytes>) -> Outcome<Parsed> {
    let is_spirv = options.language == Language::Spirv || amdc_spirv::is_spirv(&source.get()?.0);
    let (reflection, module) =
        if is_spirv { read_spirv(runner, options, source)? } else { (None, read_ir(runner, options, source)?) };
    let module = module.into_value()?;
    let Module { interface, functions } = if options.verifies_each { verified(module)? } else { module };
    let find_entry = |name: &String| {
        let found = functions.iter().find(|function| interface.symbols[function.symbol.0 as usize].name == *name);
        found
            .map(|function| function.symbol)
            .ok_or_else(|| Diagnostic::invalid(format!("the file defines no function @{name}")))
    };
    let entry = options.entry.as_ref().filter(|_| !is_spirv).map(find_entry).transpose()?;
    let asks_for_wave32 = functions.iter().any(|function| function.body.tables.attributes.wave_size == Some(32));
    let hold = |amdc_ir::Function { symbol, body, symbols, origin }| Function {
        symbol,
        body: runner.hold(body),
        symbols,
        origin,
    };
    let functions = functions.into_iter().map(hold).collect();
    let interface_item = runner.hold(interface);
    Ok(Parsed { interface: interface_item.get()?, interface_item, entry, asks_for_wave32, reflection, functions })
}

fn read_ir(runner: &Runner, options: &Options, source: Item<Bytes>) -> Outcome<Item<Module>> {
    let module = runner.run(Stage::Parse, 1, (source, options.language), |(source, language)| match language {
        Language::Mir => verified(amdc_mir::parse(&source.get()?.0)?),
        _ => amdc_llvm::parse(&source.get()?.0),
    })?;
    match options.specializations.first() {
        Some((id, _)) => Err(Diagnostic::invalid(format!("the file has no specialization constant {id}"))),
        None => Ok(module),
    }
}

/// Array sizes and the work-group's may hang on specialization constants, so those are settled as the module is read.
fn read_spirv(runner: &Runner, options: &Options, source: Item<Bytes>) -> Outcome<(Option<Reflection>, Item<Module>)> {
    if matches!(options.os, Some(Os::Mesa | Os::None)) {
        return Err(Diagnostic::unsupported(
            "SPIR-V is compiled for the triples amdgcn-amd-amdpal and amdgcn-amd-amdhsa",
        ));
    }
    let request = amdc_spirv::Request {
        entry: options.entry.clone(),
        specializations: options.specializations.clone(),
        state: options.pipeline.clone(),
        as_kernel: options.os == Some(Os::Hsa),
    };
    let parse = |(source, request): (Item<Bytes>, amdc_spirv::Request)| {
        let (reflection, module) = amdc_spirv::parse(&source.get()?.0, &request)?;
        Ok((reflection, verified(module)?))
    };
    runner
        .run_with_facts(Stage::Parse, 1, (source, request), parse)
        .map(|(reflection, module)| (Some(reflection), module))
}

/// Refuses what a reader that does not check types and dominance itself has let through.
fn verified(module: Module) -> Outcome<Module> {
    for amdc_ir::Function { body, .. } in &module.functions {
        body.verify().map_err(|flaw| flaw.diagnostic(body, Severity::Invalid))?;
    }
    Ok(module)
}

impl Parsed {
    pub fn functions(&self) -> Outcome<Vec<amdc_ir::Function>> {
        let copy = |Function { symbol, body, symbols, origin }: &Function| {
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

pub struct Simplified {
    pub outlines: Item<Vec<Outline>>,
    /// For each outline.
    functions: Vec<(Item<Body>, Option<u8>, Origin)>,
}

/// What enters `simplify`'s key for one symbol.
#[derive(Clone, Serialize)]
enum Offer {
    Nothing,
    Constant(Item<Bytes>),
    Inline(Item<Body>, Vec<u32>),
}

pub fn simplify(runner: &Runner, parsed: &Parsed) -> Outcome<Simplified> {
    let bodies = parsed.functions.iter().map(|function| function.body.get()).collect::<Outcome<Vec<_>>>()?;
    let planned: Vec<_> =
        bodies.iter().zip(&parsed.functions).map(|(body, function)| (&**body, &function.symbols[..])).collect();
    let mut is_referenced = vec![false; parsed.interface.symbols.len()];
    let in_data = parsed.interface.symbols.iter().flat_map(|symbol| symbol.definition.references());
    let in_code = parsed.functions.iter().flat_map(|function| function.symbols.iter().copied());
    in_code.chain(in_data).for_each(|symbol| is_referenced[symbol.0 as usize] = true);
    let offers: Vec<_> = (parsed.interface.symbols.iter().zip(&is_referenced))
        .map(|(symbol, &is_used)| is_used.then(|| fixed_bytes(symbol)).flatten())
        .map(|bytes| bytes.map_or(Offer::Nothing, |bytes| Offer::Constant(runner.hold(Bytes(bytes)))))
        .collect();

    let mut done: Vec<Option<(Outline, Item<Body>)>> = vec![None; parsed.functions.len()];
    for round in simplify::plan(&parsed.interface, &planned, parsed.entry) {
        let run = |step: &Step| {
            let function = &parsed.functions[step.function];
            let (table, offers) = merged_symbols(function, step, &offers, &done);
            let (summary, body) = runner.for_function(parsed.name(function.symbol), |runner| {
                runner.run_with_facts(Stage::Simplify, 1, (function.body.clone(), offers), simplify_function)
            })?;
            let symbols = summary.symbols.iter().map(|used| table[used.number as usize]).collect();
            Ok((
                Outline {
                    symbol: function.symbol,
                    symbols,
                    summary,
                    was_referenced: is_referenced[function.symbol.0 as usize],
                },
                body,
            ))
        };
        let results: Vec<Outcome<_>> = round.par_iter().with_max_len(1).map(run).collect();
        for (step, result) in round.iter().zip(results) {
            done[step.function] = Some(result?);
        }
    }
    let (mut outlines, mut functions) = (Vec::new(), Vec::new());
    for (result, function) in done.into_iter().zip(&parsed.functions) {
        if let Some((outline, body)) = result {
            functions.push((body, outline.summary.attributes.wave_size, function.origin));
            outlines.push(outline);
        }
    }
    Ok(Simplified { outlines: runner.hold(outlines), functions })
}

/// The content of a variable that nothing can change or replace.
fn fixed_bytes(symbol: &amdc_ir::Symbol) -> Option<Vec<u8>> {
    let Definition::Variable(variable) = &symbol.definition else { return None };
    match &variable.initializer {
        _ if !variable.is_constant || symbol.linkage == Linkage::Weak => None,
        Initializer::Data { bytes, relocations } if relocations.is_empty() => Some(bytes.clone()),
        Initializer::Zero if variable.bytes <= ZEROED_CONSTANT_LIMIT => Some(vec![0; variable.bytes as usize]),
        _ => None,
    }
}

/// The function's symbols, then those of the callees that it inlines, with what `simplify` may know of each.
fn merged_symbols(
    function: &Function,
    step: &Step,
    offers: &[Offer],
    done: &[Option<(Outline, Item<Body>)>],
) -> (Vec<SymbolId>, Vec<Offer>) {
    let mut table = function.symbols.clone();
    let mut numbers: FxHashMap<SymbolId, u32> =
        table.iter().copied().zip(0..).filter(|_| !step.inlined.is_empty()).collect();
    let mut inlined = Vec::new();
    for (number, (outline, body)) in
        step.inlined.iter().filter_map(|&(number, callee)| Some((number, done[callee].as_ref()?)))
    {
        let number_of = |symbol: &SymbolId| {
            *numbers.entry(*symbol).or_insert_with(|| {
                table.push(*symbol);
                table.len() as u32 - 1
            })
        };
        inlined.push((number, Offer::Inline(body.clone(), outline.symbols.iter().map(number_of).collect())));
    }
    let mut offers: Vec<_> = table.iter().map(|symbol| offers[symbol.0 as usize].clone()).collect();
    inlined.into_iter().for_each(|(number, offer)| offers[number] = offer);
    (table, offers)
}

fn simplify_function((body, offers): (Item<Body>, Vec<Offer>)) -> Outcome<(Summary, Body)> {
    let load = |offer: &Offer| match offer {
        Offer::Nothing => Ok((None, None)),
        Offer::Constant(bytes) => Ok((Some(bytes.get()?), None)),
        Offer::Inline(callee, _) => Ok((None, Some(callee.get()?))),
    };
    let loaded = offers.iter().map(load).collect::<Outcome<Vec<_>>>()?;
    let known: Vec<_> = (offers.iter().zip(&loaded))
        .map(|pair| match pair {
            (Offer::Inline(_, numbers), (_, Some(callee))) => Known::Inline(callee, numbers),
            (_, (Some(bytes), _)) => Known::Constant(&bytes.0),
            _ => Known::Nothing,
        })
        .collect();
    Ok(simplify::simplify(&*body.get()?, &known))
}

impl Simplified {
    /// The body of an outline, the wave size that it asks for, and where it is defined.
    pub fn function(&self, outline: u32) -> (Item<Body>, Option<u8>, Origin) {
        self.functions[outline as usize].clone()
    }

    pub fn print(&self, parsed: &Parsed) -> Outcome<String> {
        let mut text = String::new();
        for (outline, (body, ..)) in self.outlines.get()?.iter().zip(&self.functions) {
            write_function(&mut text, parsed.name(outline.symbol), body.get()?);
        }
        Ok(text)
    }
}

//! Runs `simplify`, callees first, with each function offered what it may inline or fold.

use amdc_ir::{Body, Definition, Initializer, Linkage, Origin, PositionWriter, Positions, SymbolId};
use amdc_middle::resolve::Outline;
use amdc_middle::simplify::{self, Known, SiteSource, Step, Summary};
use bytes::Bytes;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::parse::{Function, Parsed};
use super::write_function;
use crate::database::Input;
use crate::item::Item;
use crate::runner::Runner;
use crate::{Outcome, Stage, graph};

/// A zeroed constant up to this size is spelled out, so that loads from it fold.
const ZEROED_CONSTANT_LIMIT: u64 = 4096;

pub struct Simplified {
    pub outlines: Item<Vec<Outline>>,
    /// For each outline, unless no function has any.
    pub positions: Option<Item<Vec<Positions>>>,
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
    let planned: Vec<_> =
        parsed.functions.iter().map(|function| (&function.facts.sketch, &function.symbols[..])).collect();
    let mut is_referenced = vec![false; parsed.interface.symbols.len()];
    let in_data = parsed.interface.symbols.iter().flat_map(|symbol| symbol.definition.references());
    let in_code = parsed.functions.iter().flat_map(|function| function.symbols.iter().copied());
    for symbol in in_code.chain(in_data) {
        is_referenced[symbol.0 as usize] = true;
    }
    let offers: Vec<_> = (parsed.interface.symbols.iter().zip(&is_referenced))
        .map(|(symbol, &is_used)| is_used.then(|| fixed_bytes(symbol)).flatten())
        .map(|bytes| bytes.map_or(Offer::Nothing, |bytes| Offer::Constant(runner.hold(Bytes::from(bytes)))))
        .collect();

    let mut done: Vec<Option<(Outline, Item<Body>)>> = vec![None; parsed.functions.len()];
    let mut positions = vec![Positions::default(); parsed.functions.len()];
    for round in simplify::plan(&parsed.interface, &planned, parsed.entry) {
        let run = |step: &Step| {
            let function = &parsed.functions[step.function];
            let (table, offers) = merged_symbols(function, step, &offers, &done);
            let (summary, body) = runner.for_function(parsed.name(function.symbol), |runner| {
                runner.ask(graph::simplified, Simplify { body: parsed.bodies[step.function].clone(), offers })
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
            let (mut outline, body): (Outline, _) = result?;
            let sites = std::mem::take(&mut outline.summary.sites);
            positions[step.function] = inherited_positions(&sites, &parsed.functions[step.function], step, &positions);
            done[step.function] = Some((outline, body));
        }
    }
    parsed.release_bodies();
    let positions =
        Vec::from_iter(positions.into_iter().zip(&done).filter(|(_, done)| done.is_some()).map(|(own, _)| own));
    let positions = positions.iter().any(|own| !own.is_empty()).then(|| runner.hold(positions));
    let (mut outlines, mut functions) = (Vec::new(), Vec::new());
    for (result, function) in done.into_iter().zip(&parsed.functions) {
        if let Some((outline, body)) = result {
            functions.push((body, outline.summary.attributes.wave_size, function.origin));
            outlines.push(outline);
        }
    }
    Ok(Simplified { outlines: runner.hold(outlines), positions, functions })
}

/// Those of a simplified body's sites. `others` has them for each function that it has inlined.
fn inherited_positions(sites: &[SiteSource], function: &Function, step: &Step, others: &[Positions]) -> Positions {
    let (mut writer, callees) = (PositionWriter::default(), FxHashMap::from_iter(step.inlined.iter().copied()));
    for source in sites {
        let callee = source.callee.and_then(|number| callees.get(&(number as usize)));
        let table = callee.map_or(&function.facts.positions, |&callee| &others[callee]);
        let (file, line) = table.get(source.site).unwrap_or_default();
        let file = writer.file(file);
        writer.push(file, line);
    }
    writer.positions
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
        if step.inlined.is_empty() { FxHashMap::default() } else { table.iter().copied().zip(0..).collect() };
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
    for (number, offer) in inlined {
        offers[number] = offer;
    }
    (table, offers)
}

#[derive(Clone, Serialize)]
pub struct Simplify {
    body: Item<Body>,
    offers: Vec<Offer>,
}

impl Input for Simplify {
    const STAGE: Stage = Stage::Simplify;
    type Facts = Summary;
    type Result = Body;

    fn compute(self) -> Outcome<(Summary, Body)> {
        let Self { body, offers } = self;
        let load = |offer: &Offer| match offer {
            Offer::Nothing => Ok((None, None)),
            Offer::Constant(bytes) => Ok((Some(bytes.get()?), None)),
            Offer::Inline(callee, _) => Ok((None, Some(callee.get()?))),
        };
        let loaded = offers.iter().map(load).collect::<Outcome<Vec<_>>>()?;
        let known: Vec<_> = (offers.iter().zip(&loaded))
            .map(|pair| match pair {
                (Offer::Inline(_, numbers), (_, Some(callee))) => Known::Inline(callee, numbers),
                (_, (Some(bytes), _)) => Known::Constant(bytes),
                _ => Known::Nothing,
            })
            .collect();
        Ok(simplify::simplify(&*body.get()?, &known))
    }
}

/// Reading a body back costs less than the fresh memory that keeping it would take.
impl Drop for Simplified {
    fn drop(&mut self) {
        self.functions.iter().for_each(|(body, ..)| body.release());
    }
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

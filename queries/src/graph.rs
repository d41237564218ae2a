//! The pipeline as salsa queries, one for each stage.
//!
//! ```text
//! preprocessed ─ sliced ─ checked ─ translated ─ surveyed ─ parsed ─ simplified ─ resolved ─┐
//!   ┌───────────────────────────────────────────────────────────────────────────────────────┘
//!   └─ legalized ─ selected ─ folded ─ masked ─ allocated ─ emitted ─ verified ─ linked
//! ```
//!
//! A function's query takes the traits of its own stage and of all before it, so targets share it as far as those
//! agree. It asks for the stage before it, and its [`Step`] is keyed on that result's digest. So two ways that lead to
//! one result meet again.
//!
//! Around those the pipeline fans out over functions and in again. A thread that waits for a query does nothing else,
//! so `pipeline` spreads that work, outside any query, and hands each query the results that it needs.

use amdc_codegen::{emit, fold, regalloc, select, wqm};
use amdc_ir::Legal;
use amdc_machine::{Code, Function as Machine};
use amdc_middle::legalize;
use amdc_target::{EmitTraits, FoldTraits, IselTraits, LegalizeTraits, RegallocTraits};

use crate::database::{Answer, Carried, Db, Function};
use crate::pipeline::inputs::*;
use crate::trail::Step;
use crate::{Digest, Stage};

pub type UpToIsel = (LegalizeTraits, IselTraits);
pub type UpToFold = (UpToIsel, FoldTraits);
pub type UpToRegalloc = (UpToFold, RegallocTraits);
pub type UpToEmit = (UpToRegalloc, EmitTraits);

#[salsa::tracked(returns(ref), no_eq)]
pub fn legalized(db: &dyn Db, function: Function, traits: LegalizeTraits) -> Step<Legal> {
    let input = (function.body(), function.context(), traits);
    db.trail().step(Stage::Legalize, input, |(body, context, traits)| legalize(&*body.get()?, &context, &traits))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn selected(db: &dyn Db, function: Function, traits: UpToIsel) -> Step<Machine> {
    let legal = legalized(db, function, traits.0);
    db.trail().after(legal, Stage::Isel, traits.1, |(legal, traits)| select(&*legal.get()?, &traits))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn folded(db: &dyn Db, function: Function, traits: UpToFold) -> Step<Machine> {
    let code = selected(db, function, traits.0);
    db.trail().after(code, Stage::Fold, traits.1, |(code, traits)| fold(code.into_value()?, &traits))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn masked(db: &dyn Db, function: Function, traits: UpToFold) -> Step<Machine> {
    let code = folded(db, function, traits);
    db.trail().after(code, Stage::Wqm, (), |(code, ())| wqm(code.into_value()?))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn allocated(db: &dyn Db, function: Function, traits: UpToRegalloc) -> Step<Machine> {
    let code = masked(db, function, traits.0);
    db.trail().after(code, Stage::Regalloc, traits.1, |(code, traits)| regalloc(code.into_value()?, &traits))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn emitted(db: &dyn Db, function: Function, traits: UpToEmit) -> Step<Code> {
    let code = allocated(db, function, traits.0);
    db.trail().after(code, Stage::Emit, traits.1, |(code, traits)| emit(&*code.get()?, &traits))
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn verified(db: &dyn Db, function: Function, traits: UpToEmit) -> Step<()> {
    let (code, traits) = (emitted(db, function, traits), amdc_verify::VerifyTraits::of_emitted(&traits.1));
    db.trail().after(code, Stage::Verify, traits, |(code, traits)| crate::pipeline::verify(&*code.get()?, &traits))
}

// The stages of a whole file, and `simplify`, whose key holds the callees that it inlines. Each input's type says what
// the key holds, and how the result is computed.

#[salsa::tracked(returns(ref), no_eq)]
pub fn preprocessed(db: &dyn Db, key: Digest, input: Carried<Preprocess>) -> Answer<Preprocess> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn sliced(db: &dyn Db, key: Digest, input: Carried<Slicing>) -> Answer<Slicing> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn checked(db: &dyn Db, key: Digest, input: Carried<Check>) -> Answer<Check> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn translated(db: &dyn Db, key: Digest, input: Carried<Translate>) -> Answer<Translate> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn translated_whole(db: &dyn Db, key: Digest, input: Carried<TranslateWhole>) -> Answer<TranslateWhole> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn surveyed(db: &dyn Db, key: Digest, input: Carried<Surveying>) -> Answer<Surveying> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn parsed(db: &dyn Db, key: Digest, input: Carried<Parse>) -> Answer<Parse> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn simplified(db: &dyn Db, key: Digest, input: Carried<Simplify>) -> Answer<Simplify> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn resolved(db: &dyn Db, key: Digest, input: Carried<Resolve>) -> Answer<Resolve> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn linked(db: &dyn Db, key: Digest, input: Carried<Link>) -> Answer<Link> {
    Answer::find(db, key, input)
}

#[salsa::tracked(returns(ref), no_eq)]
pub fn assembled(db: &dyn Db, key: Digest, input: Carried<Assemble>) -> Answer<Assemble> {
    Answer::find(db, key, input)
}

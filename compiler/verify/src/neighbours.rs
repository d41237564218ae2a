//! The hazards that lie in how instructions are laid out side by side, whatever path leads to them.

use amdc_isa::{Flags, Generation, InstructionSet, Registers};

use crate::class::Class;
use crate::steps::{Step, Steps};
use crate::{Finding, Rule, VerifyTraits};

pub(crate) fn check(steps: &Steps, traits: &VerifyTraits) -> Result<(), Finding> {
    let isa = traits.isa;
    let mut suspects = Class::RELEASES_VGPRS;
    suspects.set(Class::SMEM, traits.replays_loads);
    suspects.set(Class::ANY_VMEM, traits.replays_loads && isa.generation() < Generation::Gfx10);
    suspects.set(Class::EXPORT, isa.set == InstructionSet::Gfx1150);
    suspects.set(Class::WIDE_SHIFT, isa.set == InstructionSet::Gfx90a);
    if !steps.classes.intersects(suspects) {
        return Ok(());
    }
    let at = |index: usize| steps.list.get(index).map(|place| steps.step(place));
    let is = |index: usize, class: Class| at(index).is_some_and(|step| step.class.intersects(class));
    for (index, place) in steps.list.iter().enumerate() {
        let step = steps.step(place);
        let broken = match step.class & suspects {
            class if class.is_empty() => continue,
            Class::RELEASES_VGPRS => {
                let ends = at(index + 1).is_some_and(|next| next.facts.is(Flags::NO_FALLTHROUGH));
                (ends && !is(index.wrapping_sub(1), Class::NOP)).then_some("the message that releases VGPRs needs s_nop before it")
            }
            Class::EXPORT if is(index + 1, Class::EXPORT) => None,
            Class::EXPORT => {
                let nops = (index + 2..).skip_while(|next| is(*next, Class::WAIT)).take(2);
                let is_cured = is(index + 1, Class::LOWERS_PRIORITY) && nops.into_iter().all(|next| is(next, Class::NOP));
                (!is_cured).then_some("on GFX11.5 a run of exports needs s_setprio 0 and two s_nop after it")
            }
            Class::WIDE_SHIFT => {
                let amount = step.operands.reads.first().filter(|run| run.dwords == 1 && run.first.is_vgpr());
                let is_last = amount.is_some_and(|run| run.first.index() % 8 == 7 && run.first.index() + 1 == steps.vector_ends[0]);
                is_last.then_some("a 64-bit shift's amount cannot be in the last VGPR that the wave has")
            }
            _ => breaks_replay(steps, index, step).then_some(
                "a run of loads is replayed whole after a page fault, so none may overwrite a source or precede a store; put s_nop between",
            ),
        };
        if let Some(description) = broken {
            return Err((place.offset as usize, Rule::Hazard, format!("hazard: {description}")));
        }
    }
    Ok(())
}

/// A load that keeps half of its destination reads it too.
fn reads(step: Step<'_>) -> impl Iterator<Item = &Registers> {
    let kept = if step.facts.is(Flags::PARTIAL) { step.operands.writes } else { &[] };
    step.operands.reads.iter().chain(kept)
}

fn breaks_replay(steps: &Steps, index: usize, last: Step<'_>) -> bool {
    // LLVM looks no further back than this, and its code runs.
    let reach = if steps.vector_ends[1] > 0 { 19 } else { 5 };
    let kind = if last.class.contains(Class::SMEM) { Class::SMEM } else { Class::ANY_VMEM };
    let before = steps.list[..index].iter().rev().take(reach).map(|place| steps.step(place));
    let before = before.take_while(|step| step.class.intersects(kind));
    if before.clone().all(|step| step.operands.writes.is_empty()) {
        return false;
    }
    let clobbers = |writer: Step<'_>, reader: Step<'_>| {
        writer.summary & reader.summary != 0
            && writer.operands.writes.iter().any(|run| reads(reader).any(|read| read.overlaps(*run)))
    };
    // The pairs among the earlier ones were looked at when the later of them was last, unless it was the first load.
    let previous = steps.step(&steps.list[index - 1]);
    let mut pairs =
        before.flat_map(|step| [(step, last), (last, step), (step, step), (previous, step)]).chain([(last, last)]);
    last.facts.is(Flags::STORE | Flags::ATOMIC) || pairs.any(|(writer, reader)| clobbers(writer, reader))
}

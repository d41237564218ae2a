//! The text form of a body.

use std::fmt::{self, Display, Formatter};

use crate::{Access, Body, FloatPredicate, IntPredicate, Op, Param, Value};

impl Display for Body {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let types = |params: &[Param]| params.iter().map(|param| param.ty.to_string()).collect::<Vec<_>>().join(", ");
        let signature = &self.tables.signature;
        let convention = lowercase(signature.convention);
        writeln!(f, "function {convention}({}) -> ({})", types(&signature.params), types(&signature.results))?;
        for (number, slot) in self.tables.stack_slots.iter().enumerate() {
            writeln!(f, "slot{number}: {} bytes, align {}", slot.bytes, slot.align)?;
        }
        for block in self.blocks() {
            writeln!(f, "{block:?}:")?;
            for value in self.values_in(block) {
                self.write_inst(f, value)?;
                if self.inst(value).op == Op::Phi {
                    write!(f, " from {:?}", self.predecessors(block))?;
                } else if value == self.terminator(block) && !self.successors(block).is_empty() {
                    write!(f, " to {:?}", self.successors(block))?;
                }
                writeln!(f)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Body {
    fn write_inst(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = self.inst(value);
        if inst.ty.is_void() {
            write!(f, "    {}", inst.op.name())?;
        } else {
            write!(f, "    {value:?}: {} = {}", inst.ty, inst.op.name())?;
        }
        for (position, arg) in self.args(value).iter().enumerate() {
            write!(f, "{} {arg:?}", if position == 0 { "" } else { "," })?;
        }
        match inst.op {
            Op::ICmp => write!(f, " {}", lowercase(IntPredicate::from_imm(inst.imm)))?,
            Op::FCmp => write!(f, " {}", lowercase(FloatPredicate::from_imm(inst.imm)))?,
            op if op.has_access() => write_access(f, op, inst.access())?,
            Op::Const | Op::Param | Op::StackSlot | Op::GlobalAddr | Op::Dword => write!(f, " {:#x}", inst.imm)?,
            _ if inst.imm != 0 => write!(f, " {:#x}", inst.imm)?,
            _ => {}
        }
        inst.flags.iter_names().try_for_each(|(name, _)| write!(f, " !{}", name.to_lowercase()))
    }
}

fn write_access(f: &mut Formatter<'_>, op: Op, access: Access) -> fmt::Result {
    if op != Op::Fence {
        write!(f, " {} align {}", lowercase(access.space), access.align())?;
    }
    if op == Op::AtomicRmw {
        write!(f, " {}", lowercase(access.atomic_op))?;
    }
    if access.is_atomic() {
        write!(f, " {} {}", lowercase(access.ordering), lowercase(access.scope()))?;
    }
    Ok(())
}

fn lowercase(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

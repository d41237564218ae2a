//! The text form of a machine function.

use std::fmt::{self, Display, Formatter};

use amdc_isa::Operand as Register;

use crate::{Function, Graph, Inst, Kind, Operand, Tuples, pseudo};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (number, block) in self.blocks.iter().enumerate() {
            writeln!(f, "block{number}:")?;
            for inst in &self.insts[block.insts()] {
                self.write_inst(f, inst)?;
            }
            let [logical, linear] =
                [Graph::Logical, Graph::Linear].map(|graph| Vec::from_iter(block.successors(graph)));
            writeln!(f, "    ; lanes to {logical:?}, wave to {linear:?}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Function {
    fn write_inst(&self, f: &mut Formatter<'_>, inst: &Inst) -> fmt::Result {
        let list = |dwords| {
            let each = |tuple: &[Operand]| if let [only] = tuple { format!("{only:?}") } else { format!("{tuple:?}") };
            Tuples(dwords).map(each).collect::<Vec<_>>().join(", ")
        };
        let assignment = if inst.defs().is_empty() { "" } else { " = " };
        let text = format!("{}{assignment}{} {}", list(self.defs(inst)), pseudo::name(inst.op), list(self.srcs(inst)));
        write!(f, "    {}", text.trim_end())?;
        let mods = inst.mods;
        let numbers = [
            ("imm", i64::from(mods.imm)),
            ("neg", mods.neg.into()),
            ("abs", mods.abs.into()),
            ("op_sel", mods.op_sel.into()),
            ("op_sel_hi", mods.op_sel_hi.into()),
            ("detail", u32::from_le_bytes(mods.detail).into()),
        ];
        numbers
            .iter()
            .filter(|(_, number)| *number != 0)
            .try_for_each(|(name, number)| write!(f, " {name}:{number}"))?;
        let flags = mods.flags().iter_names().map(|(name, _)| name);
        flags
            .chain(inst.attributes.iter_names().map(|(name, _)| name))
            .try_for_each(|name| write!(f, " !{}", name.to_lowercase()))?;
        writeln!(f)
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Sgpr => write!(f, "%s{}", self.payload)?,
            Kind::Vgpr => write!(f, "%v{}", self.payload)?,
            Kind::WholeWave => write!(f, "%w{}", self.payload)?,
            Kind::Constant => write!(f, "{:#x}", self.payload)?,
            Kind::LaneSlot => write!(f, "lane{}", self.payload)?,
            Kind::StackSlot => write!(f, "stack{}", self.payload)?,
            Kind::None => f.write_str("off")?,
            Kind::Fixed => {}
        }
        match self.register {
            Register::NONE => Ok(()),
            Register::VCC => f.write_str("@vcc"),
            Register::EXEC => f.write_str("@exec"),
            Register::M0 => f.write_str("@m0"),
            Register::NULL => f.write_str("@null"),
            register if register.is_vgpr() => write!(f, "@v{}", register.index()),
            register => write!(f, "@s{}", register.0),
        }
    }
}

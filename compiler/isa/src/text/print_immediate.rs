//! Prints the immediates that have a symbolic form.

use super::names;
use super::print::Printer;
use crate::{Depctr, Generation, Hwreg, Immediate, InstructionSet, Isa, Waitcnt};

/// The counters of `s_waitcnt_depctr` on this instruction set, with their names.
pub(super) fn depctrs(isa: Isa) -> impl Iterator<Item = (Depctr, &'static str)> + Clone {
    let has_hold_count = isa.set as u8 >= InstructionSet::Gfx1030 as u8;
    Depctr::ALL.into_iter().zip(names::DEPCTRS).skip(usize::from(!has_hold_count))
}

impl Printer<'_> {
    pub(super) fn immediate(&mut self) -> &mut Self {
        let imm = self.inst.mods.imm as u16;
        match self.facts.immediate {
            Immediate::Label => match self.style.symbol {
                Some(label) => self.text(label),
                None => self.decimal(imm),
            },
            Immediate::None | Immediate::Optional => self.decimal(imm),
            Immediate::Simm | Immediate::Uimm => self.hex(imm),
            Immediate::Count => self.count(imm),
            Immediate::Waitcnt => self.waitcnt(imm),
            Immediate::Depctr => self.depctr(imm),
            Immediate::Delay => self.delay(imm),
            Immediate::Hwreg => self.hwreg(Hwreg::unpack(imm)),
            Immediate::Msg => self.message(imm),
            Immediate::Gpridx if imm > 15 => self.hex(imm),
            Immediate::Gpridx => {
                let modes = (0..).zip(names::INDEX_MODES).filter(|(bit, _)| imm >> bit & 1 != 0);
                self.text("gpr_idx(").separated(",", modes, |printer, (_, name)| printer.text(name)).text(")")
            }
            Immediate::Version => self.version(imm),
            Immediate::Attr | Immediate::ParamAttr => {
                self.text("attr").decimal(imm >> 2).text([".x", ".y", ".z", ".w"][usize::from(imm & 3)])
            }
        }
    }

    fn separated<T>(
        &mut self,
        separator: &str,
        items: impl Iterator<Item = T>,
        print: impl Fn(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        for (index, item) in items.enumerate() {
            print(self.text(if index == 0 { "" } else { separator }), item);
        }
        self
    }

    pub(super) fn count(&mut self, count: u16) -> &mut Self {
        if count <= 64 { self.decimal(count) } else { self.hex(count) }
    }

    /// Counters that wait for nothing are left out, unless all do.
    fn counters<'n>(&mut self, prefix: &str, counters: impl Iterator<Item = (&'n str, u16, u16)> + Clone) -> &mut Self {
        let waits_for_nothing = counters.clone().all(|(_, count, limit)| count == limit);
        let shown = counters.filter(|(_, count, limit)| count != limit || waits_for_nothing);
        self.separated(" ", shown, |printer, (name, count, _)| {
            printer.text(prefix).text(name).text("(").decimal(count).text(")")
        })
    }

    fn waitcnt(&mut self, imm: u16) -> &mut Self {
        let generation = self.isa.generation();
        let (counts, limits) = (Waitcnt::unpack(generation, imm), Waitcnt::limits(generation));
        let counters = [
            ("vmcnt", counts.vm, limits.vm),
            ("expcnt", counts.exp, limits.exp),
            ("lgkmcnt", counts.lgkm, limits.lgkm),
        ];
        self.counters(
            "",
            counters.into_iter().map(|(name, count, limit)| (name, count.min(limit).into(), limit.into())),
        )
    }

    fn depctr(&mut self, imm: u16) -> &mut Self {
        let counters = depctrs(self.isa);
        if counters.clone().fold(imm, |rest, (counter, _)| counter.set(rest, 0)) != 0 {
            return self.hex(imm);
        }
        self.counters("depctr_", counters.map(|(counter, name)| (name, counter.get(imm), counter.field().1)))
    }

    fn delay(&mut self, imm: u16) -> &mut Self {
        let fields = names::DELAY_FIELDS.map(|(name, at, mask, values)| (name, usize::from(imm >> at & mask), values));
        if imm == 0 || imm >> 11 != 0 || fields.iter().any(|(_, value, values)| *value >= values.len()) {
            return self.count(imm);
        }
        let shown = fields.into_iter().filter(|(_, value, _)| *value != 0);
        self.separated(" | ", shown, |printer, (name, value, values)| {
            printer.text(name).text("(").text(values[value]).text(")")
        })
    }

    fn hwreg(&mut self, Hwreg { id, offset, size }: Hwreg) -> &mut Self {
        match names::name_of(names::HARDWARE_REGISTERS, self.isa, id.into()) {
            Some(name) => self.text("hwreg(HW_REG_").text(name),
            None => self.text("hwreg(").decimal(id),
        };
        if (offset, size) != (0, 32) {
            self.text(", ").decimal(offset).text(", ").decimal(size);
        }
        self.text(")")
    }

    fn message(&mut self, imm: u16) -> &mut Self {
        let (id, operation, stream) = if self.isa.generation() >= Generation::Gfx11 {
            (imm & 0xff, 0, 0)
        } else {
            (imm & 15, imm >> 4 & 7, imm >> 8 & 3)
        };
        if id | operation << 4 | stream << 8 != imm {
            return self.decimal(imm);
        }
        let operations = names::message_operations(self.isa, id);
        let has_stream = id != 15 && operation != 0;
        self.text("sendmsg(");
        match (names::name_of(names::MESSAGES, self.isa, id), names::name_of(operations, self.isa, operation)) {
            (Some(name), None) if operations.is_empty() && imm == id => self.text(name),
            (Some(name), Some(operation)) if has_stream => {
                self.text(name).text(", ").text(operation).text(", ").decimal(stream)
            }
            (Some(name), Some(operation)) if stream == 0 => self.text(name).text(", ").text(operation),
            _ => self.decimal(id).text(", ").decimal(operation).text(", ").decimal(stream),
        }
        .text(")")
    }

    fn version(&mut self, imm: u16) -> &mut Self {
        if imm & 0x1f00 != 0 {
            return self.hex(imm);
        }
        let flags: Vec<_> = names::VERSIONS[4..].iter().filter(|(bit, _)| imm & bit != 0).collect();
        self.text(&"(".repeat(flags.len().saturating_sub(1)));
        match names::VERSIONS.iter().find(|(number, _)| *number == imm & 0xff) {
            Some((_, name)) => self.text(name),
            None => self.decimal(imm & 0xff),
        };
        self.separated(")", flags.into_iter(), |printer, (_, name)| printer.text("|").text(name))
    }

    pub(super) fn swizzle(&mut self, imm: u16) -> &mut Self {
        let (and, or, xor) = (imm & 31, imm >> 5 & 31, imm >> 10 & 31);
        let has_rotations = self.isa.generation() >= Generation::Gfx9;
        match imm {
            0xe000.. if has_rotations => self.text("swizzle(FFT,").decimal(and),
            0xc000.. if has_rotations => self.text("swizzle(ROTATE,").decimal(xor & 1).text(",").decimal(or),
            0x8100.. => return self.decimal(imm),
            0x8000.. => self
                .text("swizzle(QUAD_PERM,")
                .separated(",", 0..4, |printer, lane| printer.decimal(imm >> (2 * lane) & 3)),
            _ if (and, or) == (31, 0) && xor.is_power_of_two() => self.text("swizzle(SWAP,").decimal(xor),
            _ if (and, or) == (31, 0) && xor != 0 && (xor + 1).is_power_of_two() => {
                self.text("swizzle(REVERSE,").decimal(xor + 1)
            }
            _ if and != 31 && (32 - and).is_power_of_two() && or < 32 - and && xor == 0 => {
                self.text("swizzle(BROADCAST,").decimal(32 - and).text(",").decimal(or)
            }
            _ => {
                // Each bit of the lane's number becomes 0 or 1, or is preserved or inverted.
                let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
                let letter =
                    |bit: u16| ["0", "p", "i", "1"][usize::from((from_zero >> bit & 1) << 1 | from_one >> bit & 1)];
                self.text("swizzle(BITMASK_PERM,\"")
                    .separated("", (0..5).rev(), |printer, bit| printer.text(letter(bit)))
                    .text("\"")
            }
        }
        .text(")")
    }

    pub(super) fn export_target(&mut self) -> &mut Self {
        let target = self.inst.mods.select;
        self.text(" ");
        match names::export_targets(self.isa)
            .find(|(_, first, count)| (*first..first + count.max(&1)).contains(&target))
        {
            Some((name, _, 0)) => self.text(name),
            Some((name, first, _)) => self.text(name).decimal(target - first),
            None => self.text("invalid_target_").decimal(target),
        }
    }

    pub(super) fn buffer_format(&mut self) -> &mut Self {
        let (format, numbers) = (self.inst.mods.select, names::number_formats(self.isa));
        if format == 1 {
            return self;
        } else if self.isa.generation() <= Generation::Gfx9 {
            let (data, number) = (format & 15, format >> 4);
            let data = (data != 1).then_some(("BUF_DATA_FORMAT_", &names::DATA_FORMATS[..], data));
            let number = (number != 0).then_some(("BUF_NUM_FORMAT_", &numbers[..], number));
            self.text(" format:[");
            let parts = data.into_iter().chain(number);
            return self
                .separated(",", parts, |printer, (prefix, names, number)| printer.text(prefix).named(names, number))
                .text("]");
        }
        match format.checked_sub(1).map(|index| names::unified_formats(self.isa).nth(index.into())) {
            None => self.text(" format:[BUF_FMT_INVALID]"),
            Some(None) => self.text(" format:").decimal(format),
            Some(Some((data, number))) => self
                .text(" format:[BUF_FMT_")
                .named(&names::DATA_FORMATS, data)
                .text("_")
                .named(&numbers, number)
                .text("]"),
        }
    }
}

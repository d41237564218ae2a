//! Instructions that some chips may fail to carry out, and the loops that make up for it.

use amdc_isa::{Facts, Feature, Flags, Hwreg, Inst, Opcode, Operand as Register, op};
use amdc_machine::pseudo::{self, WaitFor};

use super::lower::Lowerer;
use super::program::{plain, scalar};

const ABORTING_TRAP: i32 = 2;

impl Lowerer<'_> {
    #[inline]
    pub fn make_last_reliable(&mut self, op: Opcode, facts: Facts) {
        let is_abort = op == op::S_TRAP && self.out.last().is_some_and(|trap| trap.mods.imm == ABORTING_TRAP);
        if is_abort && self.isa.has_feature(Feature::TRAP_MAY_BE_SKIPPED) {
            self.abort_by_interrupt();
        } else if facts.is(Flags::WAVE_SYNC)
            && self.isa.has_feature(Feature::WAVE_SYNC_MAY_FAIL)
            && let Some(sync) = self.out.pop()
        {
            self.repeat_until_granted(sync);
        } else if facts.is(Flags::GDS_ONLY) {
            self.wait_for_gds();
        }
    }

    /// After an instruction that only GDS has, the hardware needs the wait to be the very next one.
    pub fn wait_for_gds(&mut self) {
        self.out.push(plain(pseudo::WAIT, WaitFor::LDS.bits()));
    }

    /// Starts a block, and returns its label.
    fn start_loop(&mut self) -> i32 {
        self.end_block();
        self.labels.push(self.blocks.len());
        self.labels.len() as i32 - 1
    }

    /// Before GFX9 a global wave sync that is turned down sets a flag, and is not replayed. Selection keeps nothing in
    /// SCC across one.
    fn repeat_until_granted(&mut self, inst: Inst) {
        const MEMORY_VIOLATION: Hwreg = Hwreg { id: 3, offset: 8, size: 1 };
        let (field, flag) = (i32::from(MEMORY_VIOLATION.pack()), Register::sgpr(self.allocation.spare_sgprs));
        let mut clear = Inst::new(self.isa, op::S_SETREG_IMM32_B32, &[], &[]).with_imm(field);
        (clear.srcs[0], clear.literal) = (Register::LITERAL, 0);
        let again = self.start_loop();
        self.out.extend([
            clear,
            inst,
            plain(pseudo::WAIT, WaitFor::all().bits()),
            scalar(op::S_GETREG_B32, flag, &[]).with_imm(field),
            scalar(op::S_CMP_LG_U32, Register::NONE, &[flag, Register::ZERO]),
            plain(op::S_CBRANCH_SCC1, again),
        ]);
        self.end_block();
    }

    /// On RDNA 3 a privileged wave passes over a trap, so it does the handler's work: it tells its queue, and halts.
    fn abort_by_interrupt(&mut self) {
        const GET_DOORBELL: i32 = 128;
        const INTERRUPT: i32 = 1;
        const DOORBELL_BITS: u64 = 0x3ff;
        const WAVE_ABORTED: u64 = 0x400;
        const FATAL_HALT: i32 = 5;
        let doorbell = Register::sgpr(self.allocation.spare_sgprs);
        let report = [
            scalar(op::S_SENDMSG_RTN_B32, doorbell, &[]).with_imm(GET_DOORBELL),
            self.with_constant(op::S_AND_B32, doorbell, &[doorbell], 1, DOORBELL_BITS),
            self.with_constant(op::S_OR_B32, Register::M0, &[doorbell], 1, WAVE_ABORTED),
            plain(op::S_SENDMSG, INTERRUPT),
        ];
        self.out.extend(report);
        let halt = self.start_loop();
        self.out.extend([plain(op::S_SETHALT, FATAL_HALT), plain(op::S_BRANCH, halt)]);
        self.end_block();
    }
}

//! The stack frame: its layout, and the code that sets it up and takes it down.

use amdc_isa::{Generation, Hwreg, Inst, Operand as Register, op};
use amdc_machine::pseudo::{self, WaitFor};
use amdc_machine::{Allocation, Function, Operand, abi};
use amdc_target::Scratch;

use super::lower::Lowerer;
use super::program::{plain, scalar};
use crate::operands::MaskOp;

/// Selection's arguments and slots come first, then spills, then the registers that the function keeps for its caller.
pub struct Layout {
    spills: u32,
    saves: u32,
    pub bytes: u32,
}

impl Layout {
    pub fn new(function: &Function, allocation: &Allocation) -> Layout {
        let spills = function.frame.bytes;
        let saves = spills + 4 * allocation.stack_slots;
        let saved = allocation.saved_vgprs.len() + allocation.lane_vgprs.len() + allocation.whole_wave_vgprs.len();
        let end = saves + if function.convention.is_entry() { 0 } else { 4 * saved as u32 };
        Layout {
            spills,
            saves,
            bytes: end.next_multiple_of(if function.frame.moves_stack_pointer() { abi::STACK_ALIGN } else { 4 }),
        }
    }

    pub fn spill_offset(&self, slot: u32) -> u32 {
        self.spills + 4 * slot
    }
}

impl Lowerer<'_> {
    pub fn frame_register(&self) -> Option<Register> {
        let register = if self.function.frame.moves_stack_pointer() { abi::FRAME_POINTER } else { abi::STACK_POINTER };
        (!self.function.convention.is_entry()).then_some(register)
    }

    /// A lane's bytes in the unit of the stack pointer.
    fn scaled(&self, bytes: u32) -> u64 {
        u64::from(bytes) * if self.traits.scratch == Scratch::Buffer { self.isa.wave.lanes().into() } else { 1 }
    }

    pub fn access_stack(&mut self, is_store: bool, data: Register, mut offset: u32, mut base: Option<Register>) {
        let greatest = self.traits.scratch_offsets.1 as u32;
        if offset > greatest {
            let ([sum, scc], excess) = (
                [2, 3].map(|index| Register::sgpr(self.allocation.spare_sgprs + index)),
                self.scaled(offset & !greatest),
            );
            match base {
                None => self.out.push(self.with_constant(op::S_MOV_B32, sum, &[], 0, excess)),
                Some(base) => self.out.extend([
                    self.with_constant(op::S_CSELECT_B32, scc, &[Register::NONE, Register::ZERO], 0, 1),
                    self.with_constant(op::S_ADD_I32, sum, &[base], 1, excess),
                    scalar(op::S_CMP_LG_U32, Register::NONE, &[scc, Register::ZERO]),
                ]),
            }
            (offset, base) = (offset & greatest, Some(sum));
        }
        let (def, stored) = if is_store { (Register::NONE, data) } else { (data, Register::NONE) };
        let inst = match self.function.frame.descriptor {
            Some(first) => {
                let op = if is_store { op::BUFFER_STORE_B32 } else { op::BUFFER_LOAD_B32 };
                scalar(op, def, &[Register::NONE, stored, Register::sgpr(first), base.unwrap_or(Register::ZERO)])
            }
            None => scalar(
                if is_store { op::SCRATCH_STORE_B32 } else { op::SCRATCH_LOAD_B32 },
                def,
                &[Register::NONE, stored, base.unwrap_or(Register::NONE)],
            ),
        };
        self.out.push(inst.with_imm(offset as i32));
    }

    pub fn prologue(&mut self, inputs: &[Operand]) {
        self.count_registers(inputs.iter());
        let (frame, size) = (self.function.frame, self.scaled(self.layout.bytes));
        if self.function.convention.is_entry() {
            if self.layout.bytes > 0 || frame.moves_stack_pointer() {
                self.set_up_scratch();
            }
            if frame.moves_stack_pointer() {
                self.out.push(self.with_constant(op::S_MOV_B32, abi::STACK_POINTER, &[], 0, size));
            }
            return;
        }
        // A caller leaves it to the callee to wait for the arguments.
        self.out.push(plain(pseudo::WAIT, (WaitFor::all() - WaitFor::VECTOR_STORES).bits()));
        self.transfer_saved_vgprs(true);
        for (slot, &sgpr) in (self.allocation.lane_slots..).zip(&self.allocation.saved_sgprs) {
            self.write_lane(slot, Register::sgpr(sgpr));
        }
        if frame.moves_stack_pointer() {
            self.out.push(scalar(op::S_MOV_B32, abi::FRAME_POINTER, &[abi::STACK_POINTER]));
            self.out.push(self.with_constant(op::S_ADD_I32, abi::STACK_POINTER, &[abi::STACK_POINTER], 1, size));
        }
    }

    pub fn epilogue(&mut self, mut return_address: Register) {
        if [0, 1].into_iter().any(|half| self.allocation.saved_sgprs.contains(&return_address.offset(half).0)) {
            self.out.push(scalar(op::S_MOV_B64, abi::RETURN_ADDRESS, &[return_address]));
            return_address = abi::RETURN_ADDRESS;
        }
        if self.function.frame.moves_stack_pointer() {
            self.out.push(scalar(op::S_MOV_B32, abi::STACK_POINTER, &[abi::FRAME_POINTER]));
        }
        for (slot, &sgpr) in (self.allocation.lane_slots..).zip(&self.allocation.saved_sgprs) {
            self.read_lane(Register::sgpr(sgpr), slot);
        }
        self.transfer_saved_vgprs(false);
        self.out.push(scalar(op::S_SETPC_B64, Register::NONE, &[return_address]));
    }

    /// Saves or restores, with the stack pointer as the caller left it. The inactive lanes of every register are the
    /// caller's, so those that the function writes in all lanes are kept in all lanes.
    fn transfer_saved_vgprs(&mut self, is_store: bool) {
        let (allocation, mut offsets) = (self.allocation, (self.layout.saves..).step_by(4));
        let mut transfer = |this: &mut Self, vgprs: &[u16]| {
            for (&vgpr, offset) in vgprs.iter().zip(&mut offsets) {
                this.access_stack(is_store, Register::vgpr(vgpr), offset, Some(abi::STACK_POINTER));
            }
        };
        transfer(self, &allocation.saved_vgprs);
        if allocation.lane_vgprs.is_empty() && allocation.whole_wave_vgprs.is_empty() {
            return;
        }
        let (saved, wave) = (Register::sgpr(allocation.spare_sgprs), self.isa.wave);
        self.out.push(self.with_constant(MaskOp::OR_SAVE_EXEC.of(wave), saved, &[], 0, u64::MAX));
        transfer(self, &allocation.lane_vgprs);
        transfer(self, &allocation.whole_wave_vgprs);
        self.out.push(scalar(MaskOp::MOV.of(wave), Register::EXEC, &[saved]));
    }

    /// Adds the wave's offset to the descriptor and to the base of flat scratch, where the hardware does not.
    fn set_up_scratch(&mut self) {
        let frame = self.function.frame;
        let (Some(descriptor), Some(wave_offset)) =
            (frame.descriptor.map(Register::sgpr), frame.setup.wave_offset.map(Register::sgpr))
        else {
            return;
        };
        let add = |to: Register, from: Register| {
            [
                scalar(op::S_ADD_U32, to, &[from, wave_offset]),
                scalar(op::S_ADDC_U32, to.offset(1), &[from.offset(1), Register::ZERO]),
            ]
        };
        if let Some(init) = frame.setup.flat_scratch_init.map(Register::sgpr) {
            self.resources.uses_flat_scratch = true;
            match self.isa.generation() {
                Generation::Gfx10 => {
                    let set = |id, half| set_register(Hwreg { id, offset: 0, size: 32 }, init.offset(half));
                    self.out.extend(
                        add(init, init)
                            .into_iter()
                            .chain([set(Hwreg::FLAT_SCRATCH_LO, 0), set(Hwreg::FLAT_SCRATCH_HI, 1)]),
                    );
                }
                Generation::Gfx9 => self.out.extend(add(Register::FLAT_SCRATCH, init)),
                // The input is an offset and a size, and the register takes the size and the offset in 256 bytes.
                _ => self.out.extend([
                    scalar(op::S_MOV_B32, Register::FLAT_SCRATCH, &[init.offset(1)]),
                    scalar(op::S_ADD_I32, init, &[init, wave_offset]),
                    self.with_constant(op::S_LSHR_B32, Register::FLAT_SCRATCH_HI, &[init], 1, 8),
                ]),
            }
        }
        self.out.extend(add(descriptor, descriptor));
    }
}

fn set_register(register: Hwreg, value: Register) -> Inst {
    scalar(op::S_SETREG_B32, Register::NONE, &[value]).with_imm(register.pack().into())
}

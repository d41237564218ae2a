//! The checks of the machine IR accept a right function, and refuse it once it is spoilt.

use amdc_ir::{Block, Convention};
use amdc_isa::{Operand as Register, WaveSize, op};
use amdc_machine::check::{check_allocation, check_ssa};
use amdc_machine::{Allocation, BasicBlock, Frame, Function, Inst, Kind, Operand, pseudo};

/// Makes two values and adds them. `places` has the registers of each, and then those from which the sum takes them.
fn sum(places: Option<[u16; 4]>, second: u32) -> Function {
    let value = |temp: u32, at: usize| {
        let operand = Operand::new(Kind::Vgpr, temp);
        [places.map_or(operand, |places| operand.in_register(Register::vgpr(places[at])))]
    };
    let mut operands = Vec::new();
    let insts = vec![
        Inst::new(op::V_MOV_B32, &mut operands, &[&value(1, 0)], &[&[Operand::constant(5)]]),
        Inst::new(op::V_MOV_B32, &mut operands, &[&value(second, 1)], &[&[Operand::constant(6)]]),
        Inst::new(op::V_ADD_F32, &mut operands, &[&value(3, 0)], &[&value(1, 2), &value(2, 3)]),
        Inst::new(pseudo::END, &mut operands, &[], &[]),
    ];
    Function {
        convention: Convention::Kernel,
        wave: WaveSize::W64,
        insts,
        operands,
        blocks: vec![BasicBlock { start: 0, end: 4, logical: [Block::NONE; 2], linear: [Block::NONE; 2] }],
        temp_count: 5,
        frame: Frame::default(),
        entry: None,
        inline_asm: Vec::new(),
        waves: (1, 10),
        max_registers: (256, 256),
        allocation: places.map(|_| Allocation { spare_vgprs: vec![7], ..Allocation::default() }),
    }
}

#[test]
fn each_temporary_is_defined_once_before_its_uses() {
    assert_eq!(check_ssa(&sum(None, 2)), Ok(()));
    assert!(check_ssa(&sum(None, 1)).unwrap_err().contains("defined twice"));
    assert!(check_ssa(&sum(None, 4)).unwrap_err().contains("not defined"));
}

#[test]
fn each_source_finds_its_own_value() {
    let is_right = |places| check_allocation(&sum(None, 2), &sum(Some(places), 2), 1).is_ok();
    assert!(is_right([0, 1, 0, 1]));
    assert!(!is_right([0, 0, 0, 0]), "the second value overwrites the first");
    assert!(!is_right([0, 1, 1, 0]), "the sources have changed places");
    assert!(!is_right([0, 7, 0, 7]), "the register is kept spare");
}

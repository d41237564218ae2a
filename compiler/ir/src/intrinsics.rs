//! Finds the operation that an `llvm.amdgcn.*` intrinsic stands for.

use crate::Op;

/// The operation and immediate for a name such as `amdgcn.rcp.f32`: LLVM's, less its leading `llvm.`.
///
/// The call's arguments are the operands, unchanged. `legalize` checks their number and types.
pub fn lookup(name: &str) -> Option<(Op, u64)> {
    let mut stem = name;
    loop {
        if let Some(found) = exact(stem) {
            return Some(found);
        }
        let (shorter, suffix) = stem.rsplit_once('.')?;
        if !is_type_suffix(suffix) {
            return None;
        }
        stem = shorter;
    }
}

fn exact(name: &str) -> Option<(Op, u64)> {
    let (stem, last) = name.rsplit_once('.')?;
    let dimension = ["x", "y", "z"].iter().position(|&axis| axis == last);
    match (Op::from_name(stem), dimension) {
        (Some(op @ (Op::WorkItemId | Op::WorkgroupId)), Some(dimension)) => Some((op, dimension as u64)),
        _ if name == "amdgcn.wwm" => Some((Op::StrictWwm, 0)),
        _ => Op::from_name(name).filter(|op| !matches!(op, Op::WorkItemId | Op::WorkgroupId)).map(|op| (op, 0)),
    }
}

fn is_type_suffix(word: &str) -> bool {
    let after_letters = word.trim_start_matches(['v', 'i', 'f', 'b', 'p']);
    word.starts_with("sl_")
        || (after_letters.len() < word.len() && after_letters.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_suffixes_are_passed_over_but_other_words_are_not() {
        assert_eq!(lookup("amdgcn.frexp.exp.i32.f64"), Some((Op::HwFrexpExp, 0)));
        assert_eq!(lookup("amdgcn.mul.i24.i32"), Some((Op::MulI24, 0)));
        assert_eq!(lookup("amdgcn.workitem.id.z"), Some((Op::WorkItemId, 2)));
        assert_eq!(lookup("amdgcn.s.barrier.leave.now"), None);
    }
}

//! Small functions, with values worked out from LLVM's language reference.

use amdc_interpreter::{Error, Outcome, Place, Run, Start, Word, interpret};

/// Runs the body in the lanes of `exec`, whose `%x` are their numbers. Global memory holds zeros.
fn run(body: &str, exec: u64) -> Result<Outcome, Error> {
    let module = amdc_llvm::parse(format!("define i32 @f(i32 %x) {{\nentry:\n{body}\n}}").as_bytes()).unwrap();
    let start = Start::Wave { exec, registers: vec![std::array::from_fn(|lane| lane as u32)] };
    let memory = &|_| Some(0);
    interpret(&Run { module: &module, is_legal: false, function: "f", start, wave_size: 32, memory, step_limit: 1000 })
}

fn results(body: &str, exec: u64) -> Vec<Option<u128>> {
    run(body, exec).unwrap().results.values().map(|registers| registers[0].value()).collect()
}

#[test]
fn poison_and_undefined_bits_are_open() {
    assert_eq!(results("%a = add nsw i32 %x, 2147483646  ret i32 %a", 7), [Some(0x7fff_fffe), Some(0x7fff_ffff), None]);
    assert_eq!(results("%a = mul i32 %x, 16  %b = shl i32 1, %a  ret i32 %b", 7), [Some(1), Some(1 << 16), None]);
    let masked = run("%a = and i32 undef, 240  %b = or i32 %a, %x  ret i32 %b", 8).unwrap();
    assert_eq!(masked.results[&3], [Word { bits: 3, open: 240 }]);
    let nan = run("%a = fdiv float 0.0, 0.0  %b = bitcast float %a to i32  ret i32 %b", 1).unwrap();
    assert_eq!(nan.results[&0], [Word { bits: 0x7fc0_0000, open: 0x803f_ffff }]);
}

#[test]
fn undefined_behaviour_is_named() {
    let cause = |body| run(body, 3).unwrap_err().to_string();
    assert!(cause("%a = udiv i32 1, %x  ret i32 %a").contains("division by zero"));
    assert!(cause("br i1 undef, label %a, label %b\na: ret i32 0\nb: ret i32 1").contains("control flow"));
    let beyond = "%s = alloca i32, addrspace(5)  %p = getelementptr i32, ptr addrspace(5) %s, i32 %x
        %a = load i32, ptr addrspace(5) %p  ret i32 %a";
    assert!(cause(beyond).contains("outside every stack slot"));
}

#[test]
fn lanes_stay_in_step_through_a_loop_and_leave_together() {
    let body = "br label %loop
        loop: %i = phi i32 [0, %entry], [%next, %loop]
        %inside = call i32 @llvm.amdgcn.ballot.i32(i1 true)  %next = add i32 %i, 1
        %more = icmp ult i32 %i, %x  br i1 %more, label %loop, label %exit
        exit: %after = call i32 @llvm.amdgcn.ballot.i32(i1 true)  %high = shl i32 %after, 4  %r = or i32 %high, %inside
        ret i32 %r";
    assert_eq!(results(body, 7), [Some(0x77), Some(0x76), Some(0x74)]);
}

#[test]
fn whole_wave_code_sees_inactive_lanes() {
    let read = |source| format!("{source}  %b = call i32 @llvm.amdgcn.readlane.i32(i32 %a, i32 1)");
    let whole = read("%a = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 9)");
    assert_eq!(
        results(&format!("{whole}  %c = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %b)  ret i32 %c"), 1),
        [Some(9)]
    );
    assert_eq!(results(&format!("{}  ret i32 %b", read("%a = add i32 %x, 1")), 1), [None]);
}

#[test]
fn racing_stores_keep_only_what_they_agree_on() {
    let outcome = run("%a = or i32 %x, 256  store i32 %a, ptr addrspace(1) null  ret i32 0", 3).unwrap();
    assert_eq!(outcome.stored[&Place::Global(0)], Word { bits: 256, open: 1 });
}

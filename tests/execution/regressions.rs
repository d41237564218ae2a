//! Faults that random programs and the comparison with llc have found.

use crate::Compiled;
use crate::common::kernel;

#[test]
fn a_scalar_pair_named_twice_takes_the_constant_bus_once() {
    let body = "%s = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        %one = insertelement <2 x i32> poison, i32 %s, i32 0
        %both = insertelement <2 x i32> %one, i32 %s, i32 1
        %d = bitcast <2 x i32> %both to double
        %is_number = fcmp ord double %d, %d
        %y = select i1 %is_number, i32 %x, i32 99";
    Compiled::new(&kernel("k", "", body)).expect_lanes("k", |lane| lane);
}

//! Hides that a group's one thread runs all of its loops, for `Quirks::repeats_code_round_uniform_loops`.

use crate::Target;
use crate::ir::structure::{any, is_loop};
use crate::ir::{Builder, Builtin, CompareOp, Kernel, Operation, Scalar, Statement};

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let is_break = |one: &Statement| matches!(one, Statement::Break(_));
    let is_at_risk = |one: &Statement| {
        is_loop(one) && (one.blocks()).any(|body| any(body, is_loop) && any(body, is_break))
    };
    if !target.quirks.repeats_code_round_uniform_loops
        || kernel.group_size != Some([1; 3])
        || !any(&kernel.body, is_at_risk)
    {
        return false;
    }
    let body = std::mem::take(&mut kernel.body);
    let mut builder = Builder::new(kernel.clone());
    let thread = builder.compute(Scalar::U32, Operation::Builtin(Builtin::ThreadInGroup(0)));
    let is_first = builder.compare_with(CompareOp::Eq, thread, 0);
    builder.if_then(is_first, |builder| {
        body.into_iter().for_each(|one| builder.push(one));
    });
    *kernel = builder.finish();
    true
}

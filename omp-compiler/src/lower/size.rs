//! Refuses a region that would take too long to inline, before any of that work is done.

use std::collections::HashMap;

use crate::Refusal;
use crate::source::{Source, Witness};

/// A call counts once for each way of reaching it, so thirty small functions can make a billion.
const MAX_CALLS: u64 = 2_000_000;

pub fn check(source: &Source) -> Result<(), Refusal> {
    if calls(source, &mut HashMap::new()) <= MAX_CALLS {
        return Ok(());
    }
    Err(Refusal::Unsupported(format!(
        "with every function inlined, the region has over {MAX_CALLS} calls; where a function calls \
         another several times, call it from a loop"
    )))
}

fn calls(source: &Source, known: &mut HashMap<*const Source, u64>) -> u64 {
    if let Some(count) = known.get(&std::ptr::from_ref(source)) {
        return *count;
    }
    let each = source.witnesses.iter().map(|witness| match witness {
        Witness::Function(callee) => calls(callee, known).saturating_add(1),
        Witness::Indexing(shared, _) if let Witness::Function(callee) = &**shared => {
            calls(callee, known).saturating_add(1)
        }
        _ => 0,
    });
    let count = each.fold(0, u64::saturating_add);
    known.insert(source, count);
    count
}

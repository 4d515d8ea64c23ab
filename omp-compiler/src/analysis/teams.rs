//! The dependences of shared loops in a region whose teams have real threads.

use std::collections::{BTreeSet, HashSet};

use super::Facts;
use super::dependence::{Question, Verdict};
use super::symbols::Varies;
use crate::Region;
use crate::ir::structure::{self, outer_assignments, walk};
use crate::ir::team::{Query, Role};
use crate::ir::walk::walk_mut;
use crate::ir::{
    BinaryOp, Block, For, Kernel, Memory, Operation, Reduction, Sharing, Statement, Value, Variable,
};

/// The region with every dependence excused that its threads take care of: those under `critical`
/// or a test of a thread's number, and those on a thread's own variables.
pub fn excuse(region: &Region) -> Region {
    let mut excuser = Excuser {
        region,
        numbered: region.teamwork.queries.keys().copied().collect(),
        by_thread: (region.teamwork.queries.iter())
            .filter_map(|(value, query)| (*query == Query::Thread).then_some(*value))
            .collect(),
        thread_variables: HashSet::new(),
        memories: BTreeSet::new(),
        variables: region.teamwork.aliases.values().copied().collect(),
    };
    excuser.gather(&region.kernel.body, false, false);
    let (mut excused, teamwork) = (region.clone(), &region.teamwork);
    teamwork.restore(&mut excused.kernel.body, &|label| {
        !teamwork.ordered.contains(label)
    });
    excuser.apply(&mut excused.kernel.body);
    excused
}

struct Excuser<'a> {
    region: &'a Region,
    /// The values that come from the routines.
    numbered: HashSet<Value>,
    /// Those that come from the thread's number, and the variables that get one.
    by_thread: HashSet<Value>,
    thread_variables: HashSet<Variable>,
    memories: BTreeSet<Memory>,
    variables: BTreeSet<Variable>,
}

impl Excuser<'_> {
    fn gather(&mut self, block: &[Statement], is_guarded: bool, is_parallel: bool) {
        let Region {
            kernel, teamwork, ..
        } = self.region;
        for statement in block {
            let (mut guards, mut opens) = (false, false);
            self.follow_thread_number(statement);
            match statement {
                Statement::Let(value) => {
                    let operands = kernel.operation(*value).operands();
                    if operands.iter().any(|from| self.numbered.contains(from)) {
                        self.numbered.insert(*value);
                    }
                }
                Statement::Declare(variable) if is_parallel => {
                    self.variables.insert(*variable);
                }
                Statement::Set(variable, _) if is_guarded => {
                    self.variables.insert(*variable);
                }
                Statement::Store { memory, value, .. } if is_guarded || self.is_count(*value) => {
                    self.memories.insert(*memory);
                }
                Statement::If { condition, .. } => guards = self.numbered.contains(condition),
                Statement::Scope { label, .. } => guards = teamwork.roles.contains_key(label),
                Statement::For(range) => {
                    opens = matches!(
                        teamwork.roles.get(&range.label),
                        Some(Role::Parallel { .. })
                    );
                }
                _ => {}
            }
            for inner in statement.blocks() {
                self.gather(inner, is_guarded || guards, is_parallel || opens);
            }
        }
    }

    /// Each thread has its own element at an index that comes from its number.
    fn follow_thread_number(&mut self, statement: &Statement) {
        let is_own = |value: &Value| self.by_thread.contains(value);
        match statement {
            Statement::Let(value) => {
                let operation = self.region.kernel.operation(*value);
                if operation.operands().iter().any(is_own)
                    || matches!(operation, Operation::Get(read) if self.thread_variables.contains(read))
                {
                    self.by_thread.insert(*value);
                }
            }
            Statement::For(range) if is_own(&range.start) => {
                self.by_thread.insert(range.index);
            }
            Statement::Set(variable, value) if is_own(value) => {
                self.thread_variables.insert(*variable);
            }
            Statement::Store { memory, index, .. } if is_own(index) => {
                self.memories.insert(*memory);
            }
            _ => {}
        }
    }

    /// Whether `value` is a count of threads or teams, which every iteration may store.
    fn is_count(&self, value: Value) -> bool {
        match *self.region.kernel.operation(value) {
            Operation::Cast(from) => self.is_count(from),
            _ => (self.region.teamwork.queries.get(&value))
                .is_some_and(|query| !matches!(query, Query::Thread | Query::Team)),
        }
    }

    fn apply(&self, block: &mut Block) {
        walk_mut(block, &mut |statement| {
            if let Statement::For(range) = statement
                && let Some(sharing) = &mut range.sharing
            {
                sharing.independent.extend(&self.memories);
                let own = &outer_assignments(&range.body) & &self.variables;
                let op = BinaryOp::Add;
                (sharing.reductions)
                    .extend(own.into_iter().map(|variable| Reduction { variable, op }));
            }
        });
    }
}

/// How many loops of the nest that `range`'s directive covers may run at once, from the outside.
pub fn parallel_depth(kernel: &Kernel, facts: &Facts, range: &For) -> usize {
    let sharing = range.sharing.as_ref().expect("the loop has a directive");
    let is_parallel = |range: &&For| {
        !structure::breaks_out(range)
            && !shares_a_temporary(kernel, range, sharing)
            && carried(facts, range, sharing) <= Verdict::Unknown
    };
    let nest = std::iter::successors(Some(range), |outer| inner_loop(outer));
    nest.take(sharing.collapse).take_while(is_parallel).count()
}

/// How many loops of the nest, from the outside, visibly carry no dependence. `facts` are those of a
/// kernel in which the analysis sees the team's memories.
pub fn depth_in_team_memory(facts: &Facts, range: &For) -> usize {
    let sharing = range.sharing.as_ref().expect("the loop has a directive");
    let is_free = |range: &&For| !matches!(carried(facts, range, sharing), Verdict::Visible(_));
    let nest = std::iter::successors(Some(range), |outer| inner_loop(outer));
    nest.take(sharing.collapse).take_while(is_free).count()
}

fn carried(facts: &Facts, range: &For, sharing: &Sharing) -> Verdict {
    facts.loops.get(&range.label).map_or(Verdict::None, |own| {
        let question = Question {
            facts,
            range: own,
            equal: Varies::loops_above(own.depth),
        };
        question.carried(&sharing.independent)
    })
}

/// Whether the iterations pass values through a variable from outside, or, where `simd` is all that
/// says so, may do that through an array.
fn shares_a_temporary(kernel: &Kernel, range: &For, sharing: &Sharing) -> bool {
    let mut shared = outer_assignments(&range.body);
    shared.retain(|variable| {
        sharing
            .reductions
            .iter()
            .all(|own| own.variable != *variable)
    });
    let mut own = HashSet::<Memory>::from_iter(sharing.independent.iter().copied());
    structure::any(&range.body, |statement| match statement {
        Statement::Let(value) if let Operation::Get(read) = kernel.operation(*value) => {
            shared.contains(read)
        }
        Statement::Reserve(memory) => !own.insert(*memory),
        Statement::Store { memory, .. } if sharing.is_simd() => {
            structure::is_private(kernel, *memory) && !own.contains(memory)
        }
        _ => false,
    })
}

/// The loop that ends the body of `range`.
pub fn inner_loop(range: &For) -> Option<&For> {
    match range.body.last()? {
        Statement::For(inner) => Some(inner),
        _ => None,
    }
}

/// Each loop with a directive.
pub fn shared_loops(block: &[Statement]) -> Vec<&For> {
    let mut found = Vec::new();
    walk(block, |statement| match statement {
        Statement::For(range) if range.sharing.is_some() => found.push(range),
        _ => {}
    });
    found
}

/// The loops that the directive on `directed` covers, outermost first.
pub fn covered_loops<'a>(directed: &'a For) -> Vec<&'a For> {
    fn first_loop(block: &[Statement]) -> Option<&For> {
        block.iter().find_map(|statement| match statement {
            Statement::For(range) => Some(range),
            _ => statement.blocks().find_map(|inner| first_loop(inner)),
        })
    }
    let collapse = directed.sharing.as_ref().map_or(0, |own| own.collapse);
    let next = |outer: &&'a For| inner_loop(outer).or_else(|| first_loop(&outer.body));
    std::iter::successors(Some(directed), next)
        .take(collapse)
        .collect()
}

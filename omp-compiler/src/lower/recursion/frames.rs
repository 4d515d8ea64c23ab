//! Makes one loop of the bodies of recursive functions.
//!
//! A call saves what the caller still needs, and starts the loop again at the callee. A return starts
//! it again at the caller, whose statements are skipped until the call is reached. The variable `goal`
//! numbers the place that is being looked for, and is zero while code runs.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::Recursion;
use super::liveness::{Item, Liveness, mentions};
use crate::ir::structure::{any, operands, rename_operands, walk};
use crate::ir::walk::{retain, splice, walk_mut};
use crate::ir::{
    BinaryOp, Block, CompareOp, Definition, For, Label, Memory, Operation, Scalar, Space,
    Statement, Value, Variable,
};
use crate::lower::memory::Address;
use crate::lower::object::Object;
use crate::lower::{Flow, Lowerer};
use crate::source::data_type::DataType;

/// What the loop's statements share.
struct Frames<'a> {
    recursion: &'a Recursion,
    label: Label,
    goal: Variable,
    /// The goal of each body's start, and of each call. A body's calls follow its start.
    starts: Vec<u64>,
    goals: HashMap<Label, u64>,
    /// The variables that stand for values which are used past the run of statements that makes them.
    variables: HashMap<Value, Variable>,
    /// What each call saves, and where in a frame.
    saved: HashMap<Label, Vec<(Variable, Scalar, usize)>>,
    /// For each type, its memory and how many a frame has.
    stacks: Vec<(Scalar, Memory, usize)>,
}

const GOAL: Scalar = Scalar::U32;

impl Lowerer {
    pub(super) fn write_frames(
        &mut self,
        recursion: &Recursion,
        mut bodies: Vec<Block>,
    ) -> Flow<()> {
        let mut frames = Frames {
            recursion,
            label: self.ir.label(),
            goal: self.tying(|this| this.new_variable(GOAL, recursion.anchor)),
            starts: Vec::new(),
            goals: HashMap::new(),
            variables: HashMap::new(),
            saved: HashMap::new(),
            stacks: Vec::new(),
        };
        let (mut last, mut sizes, mut shared) = (0, vec![(GOAL, 1)], HashSet::new());
        for body in &mut bodies {
            self.open_loops(recursion, body)?;
            let liveness = Liveness::of(&self.ir.kernel, recursion, body);
            last += 1;
            frames.starts.push(last);
            self.hoist(&mut frames, body);
            for (label, live) in &liveness.calls {
                last += 1;
                frames.goals.insert(*label, last);
                let mut saved: Vec<(Variable, Scalar, usize)> = Vec::new();
                for item in live {
                    let variable = match *item {
                        Item::Value(value) => frames.variables[&value],
                        Item::Variable(variable) => variable,
                        Item::Memory(_) => continue,
                    };
                    let scalar = self.ir.kernel.variables[variable].scalar;
                    let earlier = saved.iter().filter(|own| own.1 == scalar).count();
                    let slot = earlier + usize::from(scalar == GOAL);
                    saved.push((variable, scalar, slot));
                    match sizes.iter_mut().find(|own| own.0 == scalar) {
                        Some((_, size)) => *size = (slot + 1).max(*size),
                        None => sizes.push((scalar, slot + 1)),
                    }
                }
                frames.saved.insert(*label, saved);
            }
            let outlasts = |item: &Item| liveness.calls.iter().any(|own| own.1.contains(item));
            shared.extend(liveness.made.iter().copied().filter(|item| !outlasts(item)));
        }
        for (scalar, size) in sizes {
            let ty = DataType::Array(
                DataType::Scalar(scalar).into(),
                size * self.limits.recursion,
            );
            let Object::Stored(address, _) = self.private_memory(&ty, recursion.anchor)? else {
                unreachable!("it is in memory")
            };
            frames.stacks.push((scalar, address.memories[0], size));
        }
        self.give_frames_arrays(recursion, &shared, &mut bodies)?;
        let first = self.ir.number(GOAL, frames.starts[0]);
        self.ir.set(frames.goal, first);
        // Returns have a loop of their own, so that threads in lockstep start their next calls together.
        let body = self.loop_body(|this| {
            let label = this.ir.label();
            let body = this.loop_body(|this| this.write_pass(&frames, bodies, last))?;
            this.jump(Statement::Loop { label, body })
        })?;
        let label = frames.label;
        self.ir.push(Statement::Loop { label, body });
        Ok(())
    }

    /// Runs the body that `goal` is in, and then returns from it.
    fn write_pass(&mut self, frames: &Frames<'_>, bodies: Vec<Block>, last: u64) -> Flow<()> {
        let goal = self.ir.get(frames.goal);
        let ends = frames.starts.iter().skip(1).copied().chain([last + 1]);
        for ((body, start), end) in bodies.into_iter().zip(&frames.starts).zip(ends) {
            let is_here = self.is_among(goal, *start..end);
            self.guarded(is_here, |this| {
                let is_start = this.ir.compare_with(CompareOp::Eq, goal, *start);
                let zero = this.ir.number(GOAL, 0);
                let goal = this.ir.select(is_start, zero, goal);
                this.ir.set(frames.goal, goal);
                this.resumable_block(frames, body)
            })?;
        }
        let depth = self.ir.get(frames.recursion.depth);
        let is_done = self.ir.compare_with(CompareOp::Eq, depth, 0);
        self.guarded(is_done, |this| this.jump(Statement::Break(frames.label)))?;
        let depth = self.ir.binary_with(BinaryOp::Sub, depth, 1);
        self.ir.set(frames.recursion.depth, depth);
        let goal = self.load(&frames.slot(depth, GOAL, 0), GOAL)?;
        self.ir.set(frames.goal, goal);
        Ok(())
    }

    fn guarded(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let (then, otherwise) = (self.block(then)?.0, Block::new());
        self.ir.push(Statement::If {
            condition,
            then,
            otherwise,
        });
        Ok(())
    }

    fn is_among(&mut self, goal: Value, goals: Range<u64>) -> Value {
        let distance = self.ir.binary_with(BinaryOp::Sub, goal, goals.start);
        (self.ir).compare_with(CompareOp::Lt, distance, goals.end - goals.start)
    }

    /// A loop can be entered in the middle only if its counter is a variable.
    fn open_loops(&mut self, recursion: &Recursion, body: &mut Block) -> Flow<()> {
        let mut has_construct = false;
        splice(body, &mut |statement, block| match statement {
            _ if !recursion.is_in(&statement) => block.push(statement),
            Statement::For(For {
                label,
                index,
                start,
                end,
                body,
                sharing,
                ..
            }) => {
                has_construct |= sharing.is_some() || self.teamwork.roles.contains_key(&label);
                let scalar = self.ir.scalar_of(index);
                let counter = self.ir.kernel.variables.push(scalar.into());
                self.ir.kernel.values[index].operation = Operation::Get(counter);
                let head = self.ir.block(|ir| {
                    ir.push(Statement::Let(index));
                    let is_done = ir.compare(CompareOp::Ge, index, end);
                    ir.if_then(is_done, |ir| ir.push(Statement::Break(label)));
                    let next = ir.binary_with(BinaryOp::Add, index, 1);
                    ir.set(counter, next);
                });
                let body = [head, body].concat();
                block.extend([Statement::Declare(counter), Statement::Set(counter, start)]);
                block.push(Statement::Loop { label, body });
            }
            _ => {
                has_construct |=
                    (statement.label()).is_some_and(|own| self.teamwork.roles.contains_key(&own));
                block.push(statement);
            }
        });
        match has_construct {
            true => self.unsupported("a device can't make a recursive call inside a construct of the same function: remove that directive"),
            false => Ok(()),
        }
    }

    /// Declares outside the loop what the blocks that hold calls make, where more than one run of
    /// statements uses it.
    fn hoist(&mut self, frames: &mut Frames<'_>, block: &mut Block) {
        let recursion = frames.recursion;
        let mut later = HashSet::new();
        let mut rest = std::mem::take(block);
        let mut done = Vec::new();
        while let Some(mut statement) = rest.pop() {
            if recursion.is_in(&statement) {
                // All that follows is in other runs now.
                for own in [&statement].into_iter().chain(&done) {
                    own.walk(&mut |own| later.extend(mentions(&self.ir.kernel, own)));
                }
                (statement.blocks_mut()).for_each(|inner| self.hoist(frames, inner));
            }
            match statement {
                Statement::Let(value) if later.contains(&Item::Value(value)) => {
                    let scalar = self.ir.scalar_of(value);
                    let variable = self.new_variable(scalar, recursion.anchor);
                    frames.variables.insert(value, variable);
                    done.extend([Statement::Set(variable, value), statement]);
                }
                Statement::Declare(variable) if later.contains(&Item::Variable(variable)) => {
                    self.declare(recursion.anchor, statement);
                    let zero = match self.ir.kernel.variables[variable].scalar {
                        Scalar::Bool => self.ir.boolean(false),
                        scalar => self.ir.number(scalar, 0),
                    };
                    done.push(Statement::Set(variable, zero));
                }
                Statement::Reserve(memory) if later.contains(&Item::Memory(memory)) => {
                    self.declare(recursion.anchor, statement);
                }
                _ => done.push(statement),
            }
        }
        block.extend(done.into_iter().rev());
    }

    /// Each frame gets its own of the arrays that may outlast a call.
    fn give_frames_arrays(
        &mut self,
        recursion: &Recursion,
        shared: &HashSet<Item>,
        bodies: &mut [Block],
    ) -> Flow<()> {
        for (memory, frame) in &recursion.arrays {
            if shared.contains(&Item::Memory(*memory)) {
                continue;
            }
            let Space::Private { bytes } = self.ir.kernel.memories[*memory].space else {
                unreachable!("it is a frame's")
            };
            let bytes = self.private_bytes(bytes as usize * (self.limits.recursion + 1))?;
            self.ir.kernel.memories[*memory].space = Space::Private { bytes };
            for body in bodies.iter_mut() {
                let is_own = |own: &Statement| *own == Statement::Reserve(*memory);
                if any(body, is_own) {
                    retain(body, |own| !is_own(own));
                    self.declare(recursion.anchor, Statement::Reserve(*memory));
                }
                walk(body, |statement| {
                    if let Statement::Let(value) = statement
                        && *self.ir.kernel.operation(*value) == Operation::Get(*frame)
                    {
                        self.ir.kernel.values[*value].operation = Operation::Get(recursion.depth);
                    }
                });
            }
        }
        Ok(())
    }

    fn resumable_block(&mut self, frames: &Frames<'_>, block: Block) -> Flow<()> {
        let recursion = frames.recursion;
        for mut run in block
            .chunk_by(|one, next| !recursion.is_in(one) && !recursion.is_in(next))
            .map(<[_]>::to_vec)
        {
            let goal = self.ir.get(frames.goal);
            let is_running = self.ir.compare_with(CompareOp::Eq, goal, 0);
            let Some(goals) = frames.goals_in(&run) else {
                self.guarded(is_running, |this| {
                    this.fetch_values(frames, &mut run);
                    this.splice(run);
                    Ok(())
                })?;
                continue;
            };
            let is_inside = self.is_among(goal, goals);
            let is_entered = self.ir.binary(BinaryOp::Or, is_running, is_inside);
            let statement = run.remove(0);
            self.guarded(is_entered, |this| {
                this.resumable_statement(frames, statement, [goal, is_running])
            })?;
        }
        Ok(())
    }

    fn resumable_statement(
        &mut self,
        frames: &Frames<'_>,
        mut statement: Statement,
        [goal, is_running]: [Value; 2],
    ) -> Flow<()> {
        if let Some(callee) = frames.recursion.callee_at(&statement) {
            let label = statement.label().expect("it is a scope");
            return self.write_call(frames, label, callee, is_running);
        }
        if let Statement::If {
            condition, then, ..
        } = &mut statement
        {
            let own = (frames.variables.get(condition)).map_or(*condition, |own| self.ir.get(*own));
            let is_inside = self.is_among(goal, frames.goals_in(then).unwrap_or_default());
            *condition = self.ir.select(is_running, own, is_inside);
        }
        for inner in statement.blocks_mut() {
            let block = std::mem::take(inner);
            *inner = self.block(|this| this.resumable_block(frames, block))?.0;
        }
        self.ir.push(statement);
        Ok(())
    }

    fn write_call(
        &mut self,
        frames: &Frames<'_>,
        label: Label,
        callee: usize,
        is_running: Value,
    ) -> Flow<()> {
        let depth = self.ir.get(frames.recursion.depth);
        self.guarded(is_running, |this| {
            for (variable, scalar, slot) in &frames.saved[&label] {
                let value = this.ir.get(*variable);
                this.store(&frames.slot(depth, *scalar, *slot), value)?;
            }
            let [own, start] =
                [frames.goals[&label], frames.starts[callee]].map(|own| this.ir.number(GOAL, own));
            this.store(&frames.slot(depth, GOAL, 0), own)?;
            let deeper = this.ir.binary_with(BinaryOp::Add, depth, 1);
            this.ir.set(frames.recursion.depth, deeper);
            this.ir.set(frames.goal, start);
            this.jump(Statement::Continue(frames.label))
        })?;
        for (variable, scalar, slot) in &frames.saved[&label] {
            let value = self.load(&frames.slot(depth, *scalar, *slot), *scalar)?;
            self.ir.set(*variable, value);
        }
        let zero = self.ir.number(GOAL, 0);
        self.ir.set(frames.goal, zero);
        Ok(())
    }

    /// Has a run of statements read the values of other runs from their variables.
    fn fetch_values(&mut self, frames: &Frames<'_>, run: &mut Block) {
        let (mut own, mut fetched) = (HashSet::new(), HashMap::new());
        walk_mut(run, &mut |statement| {
            for value in operands(&self.ir.kernel, statement) {
                if let Some(variable) = frames.variables.get(&value)
                    && !own.contains(&value)
                {
                    fetched.entry(value).or_insert_with(|| {
                        let (ty, operation) =
                            (self.ir.kernel.type_of(value), Operation::Get(*variable));
                        let new = self.ir.kernel.values.push(Definition { ty, operation });
                        self.ir.push(Statement::Let(new));
                        new
                    });
                }
            }
            rename_operands(&mut self.ir.kernel, statement, |value| {
                fetched.get(&value).copied().unwrap_or(value)
            });
            if let Statement::Let(value) = statement {
                own.insert(*value);
            }
        });
    }
}

impl Recursion {
    /// Whether the statement is a call, or holds one.
    fn is_in(&self, statement: &Statement) -> bool {
        any(std::slice::from_ref(statement), |own| {
            self.callee_at(own).is_some()
        })
    }
}

impl Frames<'_> {
    fn goals_in(&self, block: &Block) -> Option<Range<u64>> {
        let mut goals = Vec::new();
        walk(block, |statement| {
            goals.extend(statement.label().and_then(|own| self.goals.get(&own)));
        });
        Some(*goals.first()?..*goals.last()? + 1)
    }

    fn slot(&self, depth: Value, scalar: Scalar, slot: usize) -> Address {
        let (_, memory, size) =
            *(self.stacks.iter().find(|own| own.0 == scalar)).expect("it has a stack");
        let bytes = scalar.bytes() as usize;
        (Address::start_of(memory).stepped(depth, size * bytes)).plus(slot * bytes)
    }
}

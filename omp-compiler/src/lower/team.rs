//! Teams and threads: binds each construct and routine to the `parallel` around it.

use omp_syntax::Expr;
use omp_syntax::team::{Construct, Split, Threads, Worksharing};

use super::memory::Address;
use super::object::Object;
use super::{Flow, Lowerer, Stop, USIZE};
use crate::data_type::DataType;
use crate::ir::{
    Block, Builtin, CompareOp, Definition, For, Handle, Label, Memory, Operation, Scalar, Space,
    Statement, Value, Variable,
};
use crate::team::{Deal, Query, Role, Work};
use crate::{Message, ParameterSource, Refusal};

pub const DIVERGED: &str = "only some of the team's threads reach this barrier: make the conditions \
                        and the loop bounds around it the same for all of them";
const ONLY_NUMBERS: &str = "can only reduce numbers, with OpenMP's own operators: use `atomic` or `critical` for anything else";
/// Longer loops are left to the driver's own judgement.
const MAX_UNROLLED: i128 = 1024;

/// Which threads run the code in hand.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Level {
    /// One for each team.
    #[default]
    Team,
    /// All of a `parallel`'s, together.
    Parallel,
    /// Each by itself, inside the construct that this names.
    Apart(&'static str),
    /// That of a `parallel` inside another, which has only the thread that met it.
    Alone,
}

/// How many variables and memories there were when the `parallel` around the code in hand began.
#[derive(Clone, Copy, Default)]
pub struct Declared {
    variables: usize,
    memories: usize,
}

fn first_loop<'a>(block: &'a mut Block, wanted: &impl Fn(&For) -> bool) -> Option<&'a mut For> {
    block.iter_mut().find_map(|statement| {
        if !matches!(statement, Statement::For(range) if wanted(range)) {
            return statement
                .blocks_mut()
                .find_map(|inner| first_loop(inner, wanted));
        }
        match statement {
            Statement::For(range) => Some(range),
            _ => None,
        }
    })
}

fn deal(split: Split, chunk: Value) -> Deal {
    match split {
        Split::Any => Deal::Any,
        Split::Blocks => Deal::Blocks,
        Split::Chunks => Deal::Chunks(chunk),
    }
}

impl Lowerer {
    pub(super) fn team_construct(
        &mut self,
        construct: Construct,
        arguments: &[Expr],
        body: &Expr,
    ) -> Flow<()> {
        let at = self.at;
        let arguments = self.values(arguments)?;
        self.at = at;
        self.is_top_level_loop =
            matches!(construct, Construct::Loop(_)) && self.ir.is_at_top_level();
        let mut number = |position: usize| self.scalar(&arguments[position]);
        match construct {
            Construct::Teams => self.team_block(None, body),
            Construct::Parallel => number(0).and_then(|wanted| self.team_block(Some(wanted), body)),
            Construct::Loop(clauses) => {
                let numbers = [number(0)?, number(1)?, number(2)?];
                self.shared_loop(clauses, numbers, body)
            }
            Construct::Turn(_) if matches!(self.level, Level::Team | Level::Alone) => {
                self.value(body).map(drop)
            }
            Construct::Turn(turn) => {
                let level = Level::Apart("`single`, `master` or a `section`");
                let block = self.at_level(level, body)?;
                self.push_role(Role::Turn(turn), block);
                Ok(())
            }
            Construct::Critical => self.critical(body),
            Construct::Barrier => self.barrier(),
            Construct::Allocate(placement) => arguments.iter().try_for_each(|variable| {
                let memories = self.memories_of(variable)?.into_iter();
                (self.teamwork.placements).extend(memories.map(|memory| (memory, placement)));
                Ok(())
            }),
            Construct::Unroll => self.unroll(body),
        }
    }

    fn at_level(&mut self, level: Level, body: &Expr) -> Flow<Block> {
        let outer = (self.level, self.team_level, self.at);
        if self.level == Level::Team && level != Level::Team {
            self.team_level = Declared {
                variables: self.ir.kernel.variables.len(),
                memories: self.ir.kernel.memories.len(),
            };
        }
        self.level = level;
        let block = self.block(|this| this.value(body));
        (self.level, self.team_level, self.at) = outer;
        Ok(block?.0)
    }

    /// Whether the threads here share this private memory.
    pub(super) fn is_team_memory(&self, memory: Memory) -> bool {
        let is_private = matches!(self.ir.kernel.memories[memory].space, Space::Private { .. });
        is_private && memory.index() < self.team_level.memories
    }

    pub(super) fn is_team_variable(&self, variable: Variable) -> bool {
        variable.index() < self.team_level.variables
    }

    /// Runs `update` on a copy of `variable` in memory, for which the team's own can stand in.
    pub(super) fn through_memory(
        &mut self,
        variable: Variable,
        update: impl FnOnce(&mut Self, &Address, Scalar) -> Flow<Value>,
    ) -> Flow<Value> {
        let (scalar, anchor) = (self.ir.kernel.variables[variable].scalar, self.anchor());
        let Object::Stored(address, _) = self.private_memory(&DataType::Scalar(scalar), anchor)?
        else {
            unreachable!("private memory is stored")
        };
        self.teamwork.is_observed = true;
        self.teamwork.aliases.insert(address.memories[0], variable);
        let before = self.ir.get(variable);
        self.store(&address, before)?;
        let old = update(self, &address, scalar)?;
        let after = self.load(&address, scalar)?;
        self.teamwork.write_backs.insert(after);
        self.ir.set(variable, after);
        Ok(old)
    }

    fn push_role(&mut self, role: Role, body: Block) {
        let label = self.ir.label();
        self.teamwork.is_observed = true;
        self.teamwork.roles.insert(label, role);
        self.ir.push(Statement::Scope { label, body });
    }

    /// A `teams` block, or a `parallel` one that asks for `wanted` threads.
    fn team_block(&mut self, wanted: Option<Value>, body: &Expr) -> Flow<()> {
        let level = match (wanted, self.level) {
            (None, _) => Level::Team,
            (_, Level::Team) => Level::Parallel,
            _ => Level::Alone,
        };
        let mut block = self.at_level(level, body)?;
        let own = first_loop(&mut block, &|range| range.sharing.is_some());
        if let Some(range) = &own {
            self.runs_in_order(range, level != Level::Alone)?;
        }
        let own = own.and_then(|range| Some((range.label, range.sharing.take()?)));
        if level != Level::Alone {
            let Some((label, sharing)) = own else {
                return self.unsupported(format!("a `teams` or `parallel` block {ONLY_NUMBERS}"));
            };
            let reductions = sharing.reductions;
            let role = match wanted {
                Some(wanted) => Role::Parallel { wanted, reductions },
                None => Role::Teams(reductions),
            };
            self.teamwork.is_observed = true;
            self.teamwork.roles.insert(label, role);
        }
        self.splice(block);
        Ok(())
    }

    fn shared_loop(&mut self, clauses: Worksharing, numbers: [Value; 3], body: &Expr) -> Flow<()> {
        let [wanted, chunk, team_chunk] = numbers;
        let (outer, apart) = (self.level, Level::Apart("a loop that the threads share"));
        let (opens, joins, level) = match (clauses.threads, outer) {
            (Threads::Own | Threads::Either, Level::Team) => (true, false, apart),
            (Threads::Enclosing | Threads::Either, Level::Parallel) => (false, true, apart),
            (Threads::Own, _) => (false, false, Level::Alone),
            (Threads::Enclosing, Level::Apart(_)) => return self.barrier(),
            _ => (false, false, outer),
        };
        if clauses.teams.is_some() && outer != Level::Team {
            return self.invalid("`distribute` is inside a `parallel`: move it out to the `teams`");
        }
        let work = Work {
            opens_teams: clauses.opens_teams,
            opens_parallel: opens.then_some(wanted),
            teams: clauses.teams.map(|split| deal(split, team_chunk)),
            threads: (opens || joins).then(|| deal(clauses.schedule, chunk)),
        };
        let mut block = self.at_level(level, body)?;
        // Threads meet to combine a reduction, so they must agree on reaching it.
        let reduces = |range: &For| range.sharing.iter().any(|own| !own.reductions.is_empty());
        let waits = !clauses.nowait || first_loop(&mut block, &reduces).is_some();
        let has_team = joins || (work.teams.is_some() && !work.opens_teams);
        match first_loop(&mut block, &|range| range.sharing.is_some()) {
            Some(range) if self.runs_in_order(range, has_team)? => {}
            Some(range) if work.teams.or(work.threads).is_some() => {
                self.teamwork.roles.insert(range.label, Role::Work(work));
            }
            None if has_team => {
                return self.unsupported(
                    format!("threads can't share this loop. It must run over a range or a slice, and it {ONLY_NUMBERS}"),
                );
            }
            _ => {}
        }
        self.splice(block);
        if joins && waits {
            self.barrier()?;
        }
        Ok(())
    }

    fn invalid<T>(&self, problem: &str) -> Flow<T> {
        let reason = format!("at {}, {problem}", self.at);
        Err(Stop::Refused(Refusal::Invalid(reason)))
    }

    fn barrier(&mut self) -> Flow<()> {
        match self.level {
            Level::Team | Level::Alone => {}
            Level::Parallel => {
                let site = self.site(Message::Template(DIVERGED.into()), &[]);
                self.push_role(Role::Barrier(site), Block::new());
            }
            Level::Apart(construct) => {
                return self.invalid(&format!(
                    "only some of the team's threads would reach this barrier, because it is \
                     inside {construct}: move it out"
                ));
            }
        }
        Ok(())
    }

    /// All names share one lock, so no order of nesting can deadlock.
    fn critical(&mut self, body: &Expr) -> Flow<()> {
        let level = match self.level {
            Level::Team | Level::Alone => Level::Alone,
            _ => Level::Apart("`critical`"),
        };
        let block = self.at_level(level, body)?;
        self.push_role(Role::Critical, block);
        Ok(())
    }

    fn unroll(&mut self, body: &Expr) -> Flow<()> {
        let mut block = self.at_level(self.level, body)?;
        let known = |bound| Some(self.ir.kernel.as_constant(bound)?.as_integer());
        let copies = &self.teamwork.copies;
        if let Some(range) = first_loop(&mut block, &|range| !copies.contains(&range.label))
            && let (Some(start), Some(end)) = (known(range.start), known(range.end))
        {
            range.unroll = end - start <= MAX_UNROLLED;
        }
        self.splice(block);
        Ok(())
    }

    /// The result of one of OpenMP's routines about threads, if `name` is one.
    pub(super) fn team_routine(&mut self, name: &str, arguments: &[Object]) -> Flow<Option<Value>> {
        let is_alone = self.level == Level::Alone;
        Ok(Some(match name {
            "omp_get_device_num" => self.parameter(ParameterSource::DeviceNumber, USIZE),
            "omp_get_thread_num" if is_alone => self.usize(0),
            "omp_get_num_threads" if is_alone => self.usize(1),
            "omp_get_thread_num" => self.query(Query::Thread),
            "omp_get_num_threads" => self.query(Query::Threads),
            "omp_get_team_num" => self.query(Query::Team),
            "omp_get_num_teams" => self.query(Query::Teams),
            "omp_get_max_threads" | "omp_get_thread_limit" => self.query(Query::ThreadLimit),
            "omp_get_num_procs" => self.query(Query::Processors),
            "omp_in_parallel" => {
                let threads = self.query(Query::Threads);
                self.ir.compare_with(CompareOp::Gt, threads, 1)
            }
            "omp_get_team_size" => {
                let level = self.scalar(&arguments[0])?;
                let is_outermost = self.ir.compare_with(CompareOp::Eq, level, 1);
                let (threads, one) = (self.query(Query::Threads), self.usize(1));
                self.ir.select(is_outermost, threads, one)
            }
            _ => return Ok(None),
        }))
    }

    fn query(&mut self, query: Query) -> Value {
        // The builder would take two of these for the same value.
        let value = self.ir.kernel.values.push(Definition {
            ty: Scalar::U32.into(),
            operation: Operation::Builtin(Builtin::Group(0)),
        });
        self.ir.push(Statement::Let(value));
        self.teamwork.is_observed = true;
        self.teamwork.queries.insert(value, query);
        self.ir.cast(value, USIZE)
    }

    /// Runs `copy`, whose loops only fill an array, so that a team may share them.
    pub(super) fn copying<T>(&mut self, copy: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.ir.kernel.labels.len();
        let result = copy(self);
        let made = first..self.ir.kernel.labels.len();
        self.teamwork.copies.extend(made.map(Label::from_index));
        result
    }

    /// Runs `make`, whose variables are the parts of a reference or an iterator.
    pub(super) fn tying<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let first = self.ir.kernel.variables.len();
        let result = make(self);
        let made = first..self.ir.kernel.variables.len();
        self.teamwork.tied.extend(made.map(Variable::from_index));
        result
    }
}

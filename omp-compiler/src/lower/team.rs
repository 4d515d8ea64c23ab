//! Teams and threads: binds each construct and routine to the `parallel` around it.

use omp_syntax::Expr;
use omp_syntax::team::{Construct, Split, Threads, Worksharing};

use super::memory::Address;
use super::object::Object;
use super::reduction::Reduced;
use super::{Flow, Lowerer, Stop, USIZE};
use crate::ir::structure::outer_assignments;
use crate::ir::team::{Deal, Merged, Query, Role, Work};
use crate::ir::walk::first_loop;
use crate::ir::{
    Block, Builtin, CompareOp, Definition, For, Handle, Label, Memory, Operation, Scalar, SiteId,
    Space, Statement, Value, Variable,
};
use crate::source::data_type::DataType;
use crate::{Message, ParameterSource, Refusal};

pub const DIVERGED: &str = "only some of the team's threads reach this barrier: make the conditions \
                        and the loop bounds around it the same for all of them";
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

/// What a directive's clauses leave for its construct.
#[derive(Default)]
pub struct Directed {
    merges: Vec<Merged>,
    /// Whether not even a team's threads can share the loop.
    is_ordered: bool,
    is_root: bool,
    /// Why sharing it might not give the serial result.
    objection: Option<String>,
    /// The checks that would be such a reason if they might fail.
    guarded: Vec<(SiteId, String)>,
}

/// Drops the reductions of the directive at `site` that its loop never assigns. The analysis would
/// prove checks for the variable's value, where each thread has the operator's identity.
pub(super) fn drop_idle_reductions(block: &mut Block, site: SiteId) {
    let is_own = |range: &For| range.sharing.as_ref().is_some_and(|own| own.site == site);
    if let Some(For {
        sharing: Some(sharing),
        body,
        ..
    }) = first_loop(block, &is_own)
    {
        let assigned = outer_assignments(body);
        (sharing.reductions).retain(|own| assigned.contains(&own.variable));
    }
}

fn deal(split: Split, chunk: Value) -> Deal {
    match split {
        Split::Any => Deal::Any,
        Split::Blocks => Deal::Blocks,
        Split::Chunks => Deal::Chunks(chunk),
        Split::Dynamic => Deal::Dynamic(chunk),
        Split::Guided => Deal::Guided(chunk),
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
            matches!(construct, Construct::Loop(_) | Construct::Teams) && self.ir.is_at_top_level();
        let mut number = |position: usize| self.scalar(&arguments[position]);
        match construct {
            Construct::Teams => self.team_block(None, body),
            Construct::Parallel => number(0).and_then(|wanted| self.team_block(Some(wanted), body)),
            Construct::Loop(clauses) => {
                let numbers = [number(0)?, number(1)?, number(2)?, number(3)?];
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
            Construct::Critical(name) => self.critical(name, body),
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

    /// Keeps what the clauses of the directive at `site` need, and which schedules can give it.
    pub(super) fn note_clauses(&mut self, site: SiteId, reduced: &mut Reduced, has_no_last: bool) {
        let is_ordered = has_no_last || reduced.must_run_in_order;
        let obstacle = match () {
            () if has_no_last => Some(
                "`lastprivate` can't tell the last iteration of a loop that is filtered or not a rectangle",
            ),
            () if is_ordered => {
                Some("a variable of its `reduction` may be in either of two buffers")
            }
            () if reduced.team_merges.len() < reduced.merges.len() => {
                Some("only a team of real threads can share its `reduction`")
            }
            () => None,
        };
        match obstacle {
            Some(_) => drop(self.in_order.insert(site)),
            None => self.teamwork.team_merges.append(&mut reduced.team_merges),
        }
        self.teamwork.obstacle = self.teamwork.obstacle.or(obstacle);
        let mut merges = std::mem::take(&mut reduced.merges);
        merges.retain(|_| !is_ordered);
        let directed = Directed {
            merges,
            is_ordered,
            is_root: reduced.is_root,
            objection: reduced.objection.take(),
            guarded: std::mem::take(&mut reduced.guarded),
        };
        self.directed.insert(site, directed);
    }

    fn in_order_warning(&self, site: SiteId, reason: &str) -> String {
        let at = self.sites[site].location;
        format!("the loop at {at} runs in order, because {reason}")
    }

    /// Takes the directive off a loop whose clauses would not give the serial result, and says so.
    fn overrule(&mut self, range: &mut For) -> bool {
        let site = range
            .sharing
            .as_ref()
            .expect("the loop has a directive")
            .site;
        let Some(directed) = self.directed.get_mut(&site) else {
            return false;
        };
        let (is_root, guarded) = (directed.is_root, std::mem::take(&mut directed.guarded));
        let Some(reason) = directed.objection.take() else {
            for (check, reason) in guarded {
                let warning = self.in_order_warning(site, &reason);
                (self.teamwork.clauses.guarded).push((range.label, check, warning));
            }
            return false;
        };
        let warning = self.in_order_warning(site, &reason);
        let teamwork = &mut self.teamwork;
        teamwork.clauses.warnings.push(warning);
        teamwork.obstacle =
            (teamwork.obstacle).or(Some("its clauses would not give the serial result"));
        if is_root {
            teamwork.team_merges.clear();
            teamwork.clauses.is_ordered = true;
            teamwork.clauses.overruled = range.sharing.clone().map(|own| (range.label, own));
        }
        range.sharing = None;
        true
    }

    /// Whether a `teams` block must have one team, which then needs no copies.
    fn needs_one_team(&mut self, site: SiteId, objection: Option<&str>) -> bool {
        let is_distributed = |role: &Role| matches!(role, Role::Work(work) if work.teams.is_some());
        let teamwork = &mut self.teamwork;
        if let Some(reason) = objection
            && !teamwork.clauses.has_one_team
            && !teamwork.asks_for_teams()
            && teamwork.roles.values().any(is_distributed)
        {
            let at = self.sites[site].location;
            (teamwork.clauses.warnings)
                .push(format!("one team runs the block at {at}, because {reason}"));
            teamwork.clauses.has_one_team = true;
        }
        teamwork.clauses.has_one_team
    }

    /// Lowers a construct's code. If it `is_parallel`, that is one more level of nesting.
    fn inside_construct(&mut self, level: Level, is_parallel: bool, body: &Expr) -> Flow<Block> {
        self.parallel_depth += u32::from(is_parallel);
        let block = self.at_level(level, body);
        self.parallel_depth -= u32::from(is_parallel);
        block
    }

    /// A `teams` block, or a `parallel` one that asks for `wanted` threads.
    fn team_block(&mut self, wanted: Option<Value>, body: &Expr) -> Flow<()> {
        let level = match (wanted, self.level) {
            (None, _) => Level::Team,
            (_, Level::Team) => Level::Parallel,
            _ => Level::Alone,
        };
        let mut block = self.inside_construct(level, wanted.is_some(), body)?;
        let own = first_loop(&mut block, &|range| range.sharing.is_some());
        let own = own.and_then(|range| Some((range.label, range.sharing.take()?)));
        if let Some((label, sharing)) = own.filter(|_| level != Level::Alone) {
            let directed = self.directed.remove(&sharing.site).unwrap_or_default();
            if wanted.is_none() && self.needs_one_team(sharing.site, directed.objection.as_deref())
            {
                self.teamwork.team_merges.clear();
                self.teamwork.is_observed = true;
                self.splice(block);
                return Ok(());
            }
            if directed.is_ordered {
                return self.unsupported(
                    "a variable of this `reduction` may be in either of two buffers: reduce a variable of its own",
                );
            }
            let reductions = sharing.reductions;
            let role = match wanted {
                Some(wanted) => Role::Parallel { wanted, reductions },
                None => Role::Teams(reductions),
            };
            self.teamwork.is_observed = true;
            self.teamwork.roles.insert(label, role);
            self.teamwork.merges.insert(label, directed.merges);
        }
        self.splice(block);
        Ok(())
    }

    fn shared_loop(&mut self, clauses: Worksharing, numbers: [Value; 4], body: &Expr) -> Flow<()> {
        let [wanted, chunk, team_chunk, simdlen] = numbers;
        let (outer, apart) = (self.level, Level::Apart("a loop that the threads share"));
        let (opens, joins, level) = match (clauses.threads, outer) {
            (Threads::Own | Threads::Either, Level::Team) => (true, false, apart),
            (Threads::Enclosing | Threads::Either, Level::Parallel) => (false, true, apart),
            (Threads::Lanes, Level::Team) => (true, false, Level::Alone),
            (Threads::Own | Threads::Lanes, _) => (false, false, Level::Alone),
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
            is_simd: clauses.threads == Threads::Lanes,
        };
        let was_in_simd = self.is_in_simd;
        self.is_in_simd |= clauses.simd;
        self.ask_for_lanes(simdlen);
        let is_parallel = clauses.threads == Threads::Own || opens && !work.is_simd;
        let lastprivates = self.lastprivates;
        let block = self.inside_construct(level, is_parallel, body);
        self.is_in_simd = was_in_simd;
        let mut block = block?;
        let has_team = joins || (work.teams.is_some() && !work.opens_teams);
        let own = first_loop(&mut block, &|range| range.sharing.is_some());
        if own.is_some_and(|range| self.overrule(range)) {
            self.teamwork.clauses.has_one_team |= work.teams.is_some() && !work.opens_teams;
            if !joins {
                self.splice(block);
                return Ok(());
            }
            self.barrier()?;
            self.push_role(Role::Turn(0), block);
            return self.barrier();
        }
        let must_meet = match first_loop(&mut block, &|range| range.sharing.is_some()) {
            Some(range) => self.assign_work(range, work, has_team),
            None if has_team => {
                return self
                    .unsupported("threads can't share this loop: run it over a range or a slice");
            }
            None => false,
        };
        if joins && self.lastprivates > lastprivates {
            // Every thread has just read the original, which the last iteration will write.
            self.barrier()?;
        }
        self.splice(block);
        if joins && (must_meet || !clauses.nowait) {
            self.barrier()?;
        }
        Ok(())
    }

    /// If `has_team`, several threads meet the loop anyway. Says whether they must meet after it,
    /// to combine a reduction or before they count its iterations again.
    fn assign_work(&mut self, range: &For, work: Work, has_team: bool) -> bool {
        let sharing = range.sharing.as_ref().expect("the loop has a directive");
        let Directed {
            merges, is_ordered, ..
        } = self.directed.remove(&sharing.site).unwrap_or_default();
        if work.teams.or(work.threads).is_none() || is_ordered && !has_team {
            return false;
        }
        let must_meet = !(sharing.reductions.is_empty() && merges.is_empty()) || work.is_dynamic();
        let teamwork = &mut self.teamwork;
        if self.in_order.contains(&sharing.site) {
            teamwork.withheld.insert(range.label, sharing.clone());
        }
        teamwork.ordered.extend(is_ordered.then_some(range.label));
        teamwork.merges.insert(range.label, merges);
        teamwork.roles.insert(range.label, Role::Work(work));
        must_meet
    }

    fn ask_for_lanes(&mut self, simdlen: Value) {
        let known = self
            .ir
            .kernel
            .as_constant(simdlen)
            .filter(|_| self.is_in_simd);
        self.teamwork.simd = (self.teamwork.simd).max(known.map(|own| own.bits() as u32));
    }

    fn invalid<T>(&self, problem: &str) -> Flow<T> {
        let reason = format!("at {}, {problem}", self.at);
        Err(Stop::Refused(Refusal::Invalid(reason)))
    }

    pub(super) fn barrier_site(&mut self) -> SiteId {
        self.site(Message::Template(DIVERGED.into()), &[])
    }

    fn barrier(&mut self) -> Flow<()> {
        match self.level {
            Level::Team | Level::Alone => {}
            Level::Parallel => {
                let site = self.barrier_site();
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

    fn critical(&mut self, name: u32, body: &Expr) -> Flow<()> {
        let level = match self.level {
            Level::Team | Level::Alone => Level::Alone,
            _ => Level::Apart("`critical`"),
        };
        self.criticals.push(name);
        for held in &self.criticals {
            *self.teamwork.criticals.entry(*held).or_default() |= self.criticals.len() > 1;
        }
        let block = self.at_level(level, body);
        self.criticals.pop();
        self.push_role(Role::Critical(name), block?);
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
                let size = self.ir.select(is_outermost, threads, one);
                let exists = self
                    .ir
                    .compare_with(CompareOp::Le, level, self.parallel_depth);
                let none = self.usize(0);
                self.ir.select(exists, size, none)
            }
            "omp_simdlen" => {
                let length = self.scalar(&arguments[0])?;
                self.ask_for_lanes(length);
                length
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

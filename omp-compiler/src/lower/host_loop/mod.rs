//! Makes one region of a host loop and the regions in it.
//!
//! The region runs the loop's arithmetic only to feed those and to know when to stop. It logs how far
//! it got and what each left in a variable, and the host then runs the same iterations with the log
//! in place of the regions. So it may stop anywhere: the host goes on from there.

mod inline;
mod terms;

use crate::ir::{
    BinaryOp, Builder, CompareOp, Kernel, Label, Memory, MemoryInfo, Scalar, SiteId, Space,
    Statement, Value, Variable,
};
use crate::source::host_loop::{Counter, HostLoop, Kind, LEAST_ITERATIONS, Step, Term};
use crate::target::Target;
use crate::{BufferSource, FpModel, Location, Message, Region, Site};

/// Where the region faults when the host's own arithmetic would overflow or panic.
pub const HOST_CODE: Location = Location {
    file: "",
    line: 0,
    column: 0,
};

const INEXACT: &str = "a device might not compute its numbers as the host does";
/// The log has room for each region to run so often in an iteration, if any is in an inner loop.
const INNER_ROOM: usize = 4;

/// A region of the loop, in one iteration of a period.
pub struct Member<'a> {
    pub region: &'a Region,
    /// For each capture.
    pub bindings: &'a [Binding],
    /// The microseconds that the host spends to run it, besides its kernels'.
    pub overhead: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// A value that the loop doesn't change.
    Fixed,
    /// The value of one of the loop's variables.
    Read(usize),
    /// One that the region sets.
    Written(usize),
    /// By the buffer's number in the loop, with the variable that holds it, if there is one.
    Buffer(usize, Option<usize>),
}

/// Its parameters are the number of periods, the counter's step, each variable that has a type (once
/// for each iteration of a period), and those of the members in turn. Its captures are the log and
/// then the loop's buffers, which the bindings number from 0.
#[derive(Debug)]
pub struct Composed {
    pub region: Region,
    /// The log's room for each period. Its first word has the count of the regions that have run in its
    /// low half, and the last one's period in the other. Their results follow in turn.
    pub period_words: usize,
}

struct Composer<'a> {
    builder: Builder,
    region: Region,
    target: &'a Target,
    /// For each iteration of a period, and in it for each region. One that has not run is `None`.
    members: &'a [Option<Member<'a>>],
    regions: usize,
    variables: Vec<Option<Variable>>,
    /// The parameters of each member.
    parameters: Vec<Vec<Value>>,
    /// The log, and then the loop's buffers.
    memories: Vec<Memory>,
    host_code: SiteId,
    /// The regions that have run, and the words that their results fill.
    counts: [Variable; 2],
    room: Value,
    /// The number of the period, the iteration in it, and the loop over the periods.
    place: (Value, usize, Label),
}

fn written(member: &Member<'_>) -> impl Iterator<Item = usize> {
    member.bindings.iter().filter_map(|binding| match binding {
        Binding::Written(variable) => Some(*variable),
        _ => None,
    })
}

fn has_loop(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::If(_, then, otherwise) => has_loop(then) || has_loop(otherwise),
        other => matches!(other, Step::For(..)),
    })
}

/// `types` has that of each variable that the host has been seen to use.
pub fn compose(
    name: String,
    (host, types): (&HostLoop, &[Option<Scalar>]),
    members: &[Option<Member<'_>>],
    target: &Target,
) -> Result<Composed, &'static str> {
    let all = || members.iter().flatten();
    let is_precise = all().any(|own| own.region.kernel.fp_model == FpModel::Precise);
    let mut builder = Builder::new(Kernel {
        name,
        // No model that fuses the host's arithmetic.
        fp_model: if is_precise {
            FpModel::Precise
        } else {
            FpModel::Standard
        },
        ..Kernel::default()
    });
    let mut region = Region {
        launch_overhead: Some(all().map(|own| own.overhead).sum()),
        ..Region::default()
    };
    let memories = buffers(&mut builder, &mut region, members);
    let repeats = if has_loop(host.body) { INNER_ROOM } else { 1 };
    let period_words = all().flat_map(written).count() * repeats;
    let [periods, step] = [Scalar::U64; 2].map(|scalar| builder.parameter(scalar));
    let mut values = |scalar: &Option<Scalar>| {
        let each = (0..host.period).filter_map(|_| Some(builder.parameter((*scalar)?.in_memory())));
        Vec::from_iter(each)
    };
    let values = Vec::from_iter(types.iter().map(&mut values));
    let parameters = Vec::from_iter(members.iter().map(|member| {
        let types = member.iter().flat_map(|own| &own.region.kernel.parameters);
        Vec::from_iter(types.map(|scalar| builder.parameter(*scalar)))
    }));
    let variables = Vec::from_iter(types.iter().zip(&values).map(|(scalar, values)| {
        let initial = terms::from_stored(&mut builder, *values.first()?, (*scalar)?);
        Some(builder.variable(initial))
    }));
    let zero = builder.number(Scalar::U64, 0);
    builder.store(memories[0], zero, zero);
    let counts = [zero; 2].map(|own| builder.variable(own));
    let room = builder.binary_with(BinaryOp::Mul, periods, period_words as u64);
    let mut range = builder.empty_loop(zero, periods);
    let host_code = region.sites.push(Site {
        location: HOST_CODE,
        operands: Vec::new(),
        message: Message::None,
        to_stderr: false,
    });
    let mut composer = Composer {
        builder,
        region,
        target,
        members,
        regions: host.regions,
        variables,
        parameters,
        memories,
        host_code,
        counts,
        room,
        place: (range.index, 0, range.label),
    };
    composer.builder.open_block();
    for iteration in 0..host.period {
        composer.place.1 = iteration;
        composer.begin(host, &values, step);
        composer.steps(host.body)?;
    }
    range.body = composer.builder.close_block();
    composer.builder.push(Statement::For(range));
    composer.region.kernel = composer.builder.finish();
    Ok(Composed {
        region: composer.region,
        period_words,
    })
}

/// Adds the log, and then each buffer that a member uses.
fn buffers(
    builder: &mut Builder,
    region: &mut Region,
    members: &[Option<Member<'_>>],
) -> Vec<Memory> {
    let log = MemoryInfo {
        name: "log".into(),
        space: Space::Global { writable: true },
        element: Some(Scalar::U64),
    };
    let mut all = vec![Some(log)];
    for Member {
        region, bindings, ..
    } in members.iter().flatten()
    {
        for (memory, source) in region.kernel.buffers().zip(&region.buffers) {
            if let BufferSource::Capture(capture) = source
                && let Binding::Buffer(number, _) = bindings[*capture]
            {
                all.resize(all.len().max(number + 2), None);
                let own = &region.kernel.memories[memory];
                let joint = all[number + 1].get_or_insert_with(|| own.clone());
                joint.element = joint.element.filter(|_| joint.element == own.element);
                if own.space == (Space::Global { writable: true }) {
                    joint.space = own.space;
                }
            }
        }
    }
    region
        .buffers
        .extend((0..all.len()).map(BufferSource::Capture));
    let each = all
        .into_iter()
        .map(|own| own.expect("each number is a buffer's"));
    each.map(|own| builder.kernel.memories.push(own)).collect()
}

impl Composer<'_> {
    /// Sets what each iteration starts with. `values` has the parameters of each variable.
    fn begin(&mut self, host: &HostLoop, values: &[Vec<Value>], step: Value) {
        let (builder, (period, iteration, _)) = (&mut self.builder, self.place);
        for ((kind, variable), values) in host.variables.iter().zip(&self.variables).zip(values) {
            if let (Kind::Length, Some(variable)) = (kind, variable) {
                builder.set(*variable, values[iteration]);
            }
        }
        if let Some(counter) = host.counter
            && let Some(variable) = self.variables[counter.variable]
        {
            let (first, before) = (
                values[counter.variable][0],
                builder.binary_with(BinaryOp::Mul, period, host.period as u64),
            );
            let before = builder.binary_with(BinaryOp::Add, before, iteration as u64);
            let moved = builder.binary(BinaryOp::Mul, before, step);
            let moved = builder.cast(moved, builder.scalar_of(first));
            let op = if counter.descends {
                BinaryOp::Sub
            } else {
                BinaryOp::Add
            };
            let now = builder.binary(op, first, moved);
            builder.set(variable, now);
        }
    }

    /// Fails at the first step that only the host can take.
    fn steps(&mut self, steps: &[Step]) -> Result<(), &'static str> {
        for step in steps {
            match step {
                Step::Set(variable, term) => {
                    let variable = self.variables[*variable].ok_or(INEXACT)?;
                    let scalar = self.builder.kernel.variables[variable].scalar;
                    let value = self.term(term, scalar).ok_or(INEXACT)?;
                    self.builder.set(variable, value);
                }
                Step::Region(number) => self.member(*number)?,
                Step::If(condition, then, otherwise) => {
                    let condition = self.term(condition, Scalar::Bool).ok_or(INEXACT)?;
                    let [then, otherwise] = [then, otherwise].map(|steps| {
                        self.builder.open_block();
                        if self.steps(steps).is_err() {
                            self.builder.push(Statement::Break(self.place.2));
                        }
                        self.builder.close_block()
                    });
                    self.builder.push(Statement::If {
                        condition,
                        then,
                        otherwise,
                    });
                }
                Step::For(counter, bounds, body) => self.inner_loop(*counter, bounds, body)?,
                Step::Use(terms) => {
                    (terms.iter().try_for_each(|own| self.screen(own))).ok_or(INEXACT)?
                }
                Step::Stop => return Err("it has other code"),
            }
        }
        Ok(())
    }

    fn inner_loop(
        &mut self,
        counter: Counter,
        [start, end]: &[Term; 2],
        body: &[Step],
    ) -> Result<(), &'static str> {
        let variable = self.variables[counter.variable].ok_or("an inner loop has not run yet")?;
        let scalar = self.builder.kernel.variables[variable].scalar;
        let start = self.term(start, scalar).ok_or(INEXACT)?;
        let mut end = self.term(end, scalar).ok_or(INEXACT)?;
        if counter.is_inclusive {
            let one = self.builder.number(scalar, 1);
            end = self.checked(BinaryOp::Add, end, one);
        }
        let end = self.builder.binary(BinaryOp::Max, start, end);
        let trips = self.checked(BinaryOp::Sub, end, start);
        let is_long = (self.builder).compare_with(CompareOp::Ge, trips, LEAST_ITERATIONS);
        self.stop_if(is_long);
        let builder = &mut self.builder;
        let zero = builder.number(scalar, 0);
        // The same number, with a bound that the analysis can see.
        let trips = builder.binary_with(BinaryOp::Min, trips, LEAST_ITERATIONS);
        let mut range = builder.empty_loop(zero, trips);
        builder.open_block();
        let now = if counter.descends {
            let last = builder.binary_with(BinaryOp::Sub, end, 1);
            builder.binary(BinaryOp::Sub, last, range.index)
        } else {
            builder.binary(BinaryOp::Add, start, range.index)
        };
        builder.set(variable, now);
        let outcome = self.steps(body);
        range.body = self.builder.close_block();
        outcome.map(|()| self.builder.push(Statement::For(range)))
    }

    fn member(&mut self, number: usize) -> Result<(), &'static str> {
        use BinaryOp::{Add, Or, Shl};
        let at = self.place.1 * self.regions + number;
        let member = self.members[at]
            .as_ref()
            .ok_or("a region has not run yet")?;
        let ([passed, filled], words) = (self.counts, written(member).count() as u64);
        let first = self.builder.get(filled);
        if words > 0 {
            let end = self.builder.binary_with(Add, first, words);
            let is_full = self.builder.compare(CompareOp::Gt, end, self.room);
            self.stop_if(is_full);
            self.builder.set(filled, end);
        }
        self.inline(member, at)?;
        let (builder, log) = (&mut self.builder, self.memories[0]);
        for (slot, variable) in (1u64..).zip(written(member)) {
            let value = builder.get(self.variables[variable].expect("the region has set it"));
            let stored = builder.cast(value, builder.scalar_of(value).in_memory());
            let bits = builder.bitcast(stored, builder.scalar_of(stored).unsigned());
            let (index, word) = (
                builder.binary_with(Add, first, slot),
                builder.cast(bits, Scalar::U64),
            );
            builder.store(log, index, word);
        }
        let before = builder.get(passed);
        let now = builder.binary_with(Add, before, 1);
        builder.set(passed, now);
        let period = builder.binary_with(Shl, self.place.0, 32);
        let (zero, word) = (
            builder.number(Scalar::U64, 0),
            builder.binary(Or, period, now),
        );
        builder.store(log, zero, word);
        Ok(())
    }

    fn stop_if(&mut self, condition: Value) {
        let stop = Statement::Break(self.place.2);
        if (self.builder.kernel.as_constant(condition)).is_none_or(|own| own.as_bool()) {
            self.builder
                .if_then(condition, |builder| builder.push(stop));
        }
    }

    /// Leaves the rest to the host, unless `condition` holds.
    fn require(&mut self, condition: Value) {
        self.builder.push(Statement::Check {
            condition,
            site: self.host_code,
            operands: Vec::new(),
        });
    }

    fn require_that(&mut self, left: Value, op: CompareOp, right: i128) {
        let holds = self.builder.compare_with(op, left, right);
        self.require(holds);
    }
}

//! Turns a region's syntax tree into IR.
//!
//! The lowering walks the tree as an interpreter would, but on `Object`s: tuples, structs,
//! references, closures and iterators exist only here, and just their scalars reach the IR. Every
//! call is inlined. rustc has already checked the code, so what fails here is a limit of ours.
//!
//! May import: `ir`, `target`, `source`, `analysis`.

mod adaptor;
mod arithmetic;
mod atomic;
mod atomic_fields;
mod branch;
mod builtin;
mod call;
mod chain;
mod comparison;
mod control;
mod deref;
mod dynamic;
mod effects;
mod expression;
mod foresight;
pub mod host_loop;
mod impls;
mod input;
mod iterator;
mod last;
mod memory;
mod object;
mod output;
mod own_iterator;
mod parts;
mod pattern;
mod pointer;
mod power;
mod recursion;
mod reduction;
mod resume;
mod sequence;
mod size;
mod storage;
mod strided;
mod team;
mod vector;

use std::any::TypeId;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use omp_syntax::{Body, Position, Slot};

pub use team::DIVERGED;

use self::control::Destination;
use self::foresight::{Foresight, Key};
use self::memory::Window;
use self::object::Object;
use crate::ir::formula::Formula;
use crate::ir::structure::touched;
use crate::ir::team::Teamwork;
use crate::ir::{Arena, Block, Builder, Kernel, Label, Memory, Scalar, Sharing, SiteId, Value};
use crate::source::data_type::DataType;
use crate::source::parts::Parts;
pub use crate::source::{Axes, Capacities, Capture, Options, Passing, Source, Witness};
use crate::{BufferSource, Location, ParameterSource, Refusal, Region, Site};

/// The IR's type for lengths and indices.
const USIZE: Scalar = if usize::BITS == 64 {
    Scalar::U64
} else {
    Scalar::U32
};

/// Each attempt adds to the [`Foresight`]. Most regions need one, and recursion takes a few.
const MAX_ATTEMPTS: usize = 32;

pub(crate) fn region(
    source: &Arc<Source>,
    captures: &[Capture],
    options: &Options,
) -> Result<Region, Refusal> {
    size::check(source)?;
    let (mut foresight, mut attempts) = (Foresight::default(), 0);
    loop {
        let region = attempt(source, captures, options, &mut foresight);
        attempts += 1;
        match foresight.restart() {
            None => return region,
            Some(refusal) if attempts == MAX_ATTEMPTS => return Err(refusal),
            Some(_) => {}
        }
    }
}

fn attempt(
    source: &Arc<Source>,
    captures: &[Capture],
    options: &Options,
    foresight: &mut Foresight,
) -> Result<Region, Refusal> {
    let kernel = Kernel {
        name: options.name.clone(),
        fp_model: options.fp_model,
        ..Kernel::default()
    };
    let function = Rc::new(Function::load(source));
    let mut lowerer = Lowerer {
        ir: Builder::new(kernel),
        parameters: Vec::new(),
        buffers: Vec::new(),
        sites: Arena::default(),
        for_host: options.for_host,
        indexing_touches: options.for_host,
        region_captures: Vec::new(),
        limits: options.capacities,
        owners: Vec::new(),
        constant_owners: HashMap::new(),
        unused: HashSet::new(),
        used: HashSet::new(),
        vector_lengths: Vec::new(),
        assumed_lengths: Vec::new(),
        windows: HashMap::new(),
        frozen: HashSet::new(),
        tables: HashMap::new(),
        functions: HashMap::new(),
        late_declarations: HashMap::new(),
        reservations: HashMap::new(),
        at: function.location(function.body.at),
        frame: Frame::new(Rc::clone(&function)),
        open_functions: Vec::new(),
        recursion: None,
        trial: None,
        teamwork: Teamwork::default(),
        level: team::Level::default(),
        is_top_level_loop: false,
        team_level: team::Declared::default(),
        loop_depth: 0,
        foresight: std::mem::take(foresight),
        next_loop_sharing: None,
        collapsed: Vec::new(),
        lastprivates: 0,
        has_directive: false,
        in_order: HashSet::new(),
        directed: HashMap::new(),
        parallel_depth: 0,
        is_in_simd: false,
        criticals: Vec::new(),
        library_calls: BTreeSet::new(),
        chain: chain::State::of(captures),
        driven: Vec::new(),
    };
    let outcome = lowerer
        .bind_captures(captures)
        .and_then(|()| lowerer.require_confirmed())
        .and_then(|()| lowerer.value(&function.body.value));
    *foresight = std::mem::take(&mut lowerer.foresight);
    match outcome {
        Ok(_) | Err(Stop::Diverged) => Ok(lowerer.finish()),
        Err(Stop::Refused(refusal)) => Err(refusal),
    }
}

/// Why an expression gave no result.
#[derive(Clone)]
enum Stop {
    /// Control left by a `break`, a `return` or a panic, so nothing after it runs.
    Diverged,
    Refused(Refusal),
}

type Flow<T> = Result<T, Stop>;

/// One instance of a region or a function.
struct Function {
    body: Body,
    source: Arc<Source>,
}

impl Function {
    fn load(source: &Arc<Source>) -> Self {
        let body =
            Body::from_bytes(source.syntax).expect("the macros and the compiler have one version");
        Self {
            body,
            source: Arc::clone(source),
        }
    }

    fn witness(&self, slot: Slot) -> &Witness {
        &self.source.witnesses[self.body.slots[slot as usize] as usize]
    }

    fn location(&self, at: Position) -> Location {
        Location {
            file: self.source.file,
            line: at.line,
            column: at.column,
        }
    }
}

/// One inlined call.
struct Frame {
    function: Rc<Function>,
    /// Whether the innermost of the user's functions has overflow checks.
    user_checks_overflow: bool,
    /// The calls that lead to it.
    path: Key,
    /// Those of the region, or of a closure from the host.
    captures: Vec<Object>,
    locals: HashMap<omp_syntax::Local, Object>,
    destinations: HashMap<omp_syntax::Label, Rc<Destination>>,
}

impl Frame {
    fn new(function: Rc<Function>) -> Self {
        Self {
            user_checks_overflow: function.source.checks_overflow,
            function,
            path: Key::default(),
            captures: Vec::new(),
            locals: HashMap::new(),
            destinations: HashMap::new(),
        }
    }
}

struct Lowerer {
    ir: Builder,
    parameters: Vec<ParameterSource>,
    buffers: Vec<BufferSource>,
    sites: Arena<SiteId, Site>,
    for_host: bool,
    /// Whether indexing a capture counts as a write, since the host's copy may borrow it mutably.
    indexing_touches: bool,
    region_captures: Vec<Object>,
    limits: Capacities,
    owners: Vec<Rc<parts::Owner>>,
    constant_owners: HashMap<*const Parts, Object>,
    /// What stands for the pieces that are not passed.
    unused: HashSet<Memory>,
    /// What it has read or written, even in code that it has thrown away.
    used: HashSet<Memory>,
    vector_lengths: Vec<Value>,
    assumed_lengths: Vec<[Formula; 2]>,
    windows: HashMap<Memory, Window>,
    /// Memory that nothing writes from now on, so that reading an array from it needs no copy.
    frozen: HashSet<Memory>,
    tables: HashMap<(Option<Scalar>, Vec<u8>), Memory>,
    functions: HashMap<*const Source, Rc<Function>>,
    /// What goes in place of each [`storage::Anchor`].
    late_declarations: HashMap<Label, Block>,
    /// The anchor of each private memory.
    reservations: HashMap<Memory, Label>,
    /// The user's code that is being lowered.
    at: Location,
    frame: Frame,
    /// The user's functions that are being inlined.
    open_functions: Vec<TypeId>,
    recursion: Option<recursion::Recursion>,
    /// Whether the code in hand is lowered only to see its effects.
    trial: Option<effects::Trial>,
    teamwork: Teamwork,
    level: team::Level,
    /// Whether the latest construct is a loop that is inside no other statement.
    is_top_level_loop: bool,
    team_level: team::Declared,
    loop_depth: usize,
    foresight: Foresight,
    /// The directive for the loop that an iterator is about to make.
    next_loop_sharing: Option<Sharing>,
    /// One for each enclosing loop directive.
    collapsed: Vec<last::Collapsed>,
    /// How many loops with `lastprivate` have been met.
    lastprivates: usize,
    /// Whether any loop so far has had a directive.
    has_directive: bool,
    /// The directives whose clauses keep their loops in order, but for real teams.
    in_order: HashSet<SiteId>,
    directed: HashMap<SiteId, team::Directed>,
    /// How many `parallel` constructs, and which `critical` ones, are around the code in hand.
    parallel_depth: u32,
    criticals: Vec<u32>,
    library_calls: BTreeSet<String>,
    is_in_simd: bool,
    /// Set if the region is an iterator chain.
    chain: Option<chain::State>,
    /// The index and the bounds of each loop that is making an iterator's items, outermost first.
    driven: Vec<[crate::ir::Value; 3]>,
}

impl Lowerer {
    fn finish(mut self) -> Region {
        let mut kernel = self.ir.finish();
        storage::place_declarations(&mut kernel.body, &mut self.late_declarations);
        atomic::drop_needless_fences(&mut kernel);
        last::drop_directives(&mut kernel.body, &self.in_order);
        let lengths = self.vector_lengths.iter();
        let lengths = lengths.filter(|own| kernel.as_constant(**own).is_none());
        let [loaded, written] = touched(&kernel, &kernel.body);
        self.used.extend(loaded.iter().chain(&written));
        let uses =
            (kernel.buffers().zip(&self.buffers)).filter_map(|(memory, source)| match source {
                BufferSource::Capture(capture) if self.used.contains(&memory) => {
                    Some((*capture, written.contains(&memory)))
                }
                _ => None,
            });
        Region {
            launch_overhead: None,
            uses: uses.collect(),
            assumed_lengths: self.assumed_lengths,
            vector_lengths: lengths
                .filter_map(|own| Formula::of(&kernel, *own))
                .collect(),
            kernel,
            parameters: self.parameters,
            buffers: self.buffers,
            sites: self.sites,
            merges: (self
                .teamwork
                .team_merges
                .iter()
                .map(|own| own.merge.clone()))
            .collect(),
            teamwork: self.teamwork,
            library_calls: self.library_calls,
            chain: self.chain.map(|state| state.chain),
        }
    }

    /// Points later messages at `at`, unless it is in code that the user didn't write.
    fn move_to(&mut self, at: Position) {
        if !self.frame.function.body.is_library {
            self.at = self.frame.function.location(at);
        }
    }

    fn witness(&self, slot: Slot) -> Witness {
        self.frame.function.witness(slot).clone()
    }

    fn witnessed_type(&self, slot: Slot) -> DataType {
        match self.witness(slot) {
            Witness::Type(ty) => ty,
            other => unreachable!("the macro asked for a type, and got {other:?}"),
        }
    }

    /// Leaves the region to the host. `problem` should name the cure.
    fn unsupported<T>(&self, problem: impl AsRef<str>) -> Flow<T> {
        Err(Stop::Refused(Refusal::Unsupported(format!(
            "at {}, {}",
            self.at,
            problem.as_ref()
        ))))
    }

    /// For code that rustc accepts through something that the lowering can't follow.
    fn unexpected<T>(&self, wanted: &str, found: &Object) -> Flow<T> {
        self.unsupported(format!(
            "a device needs {wanted} here, but finds {}. If a `Deref` or another trait of your own is at work, spell out what it does",
            found.description()
        ))
    }
}

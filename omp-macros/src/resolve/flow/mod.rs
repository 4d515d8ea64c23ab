//! Where borrows go: whether the code that is lent some data uses it on the host, or only in constructs.
//!
//! A plain function has no macro to report what it does, so its source is read. Types are unknown,
//! so a call stands for every function that it may name, and whatever can't be followed counts as a
//! host use. The result decides only how often data is copied.

mod callees;
mod calls;
mod constructs;
mod control;
mod expressions;
mod fate;
mod indices;
mod lower;
mod patterns;
mod receivers;
mod sections;
mod source;
mod updates;

pub use calls::is_of_library;
pub use control::RESIDENT_FLAG;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

pub use fate::{Fate, Reach};
pub use lower::{Binding, Lowered, UnitKind, address};
pub use source::{note_offloaded, with_program};

pub type VariableId = usize;
/// Mentions are numbered in the order of evaluation.
pub type MentionId = usize;
type FunctionId = usize;
type ScopeId = usize;

/// The crate that is being compiled, and those of its dependencies that can launch regions.
#[derive(Default)]
pub struct Program {
    pub variables: Vec<Variable>,
    pub mentions: Vec<Mention>,
    pub files: Vec<String>,
    pub names_mapped: bool,
    /// The table of the places where a `Mapped` may be dereferenced, once it has been made.
    pub sites: Option<Vec<(String, String)>>,
    is_library: bool,
    scopes_by_file: HashMap<PathBuf, ScopeId>,
    functions: Vec<Function>,
    scopes: Vec<Scope>,
    functions_by_name: HashMap<String, Vec<FunctionId>>,
    /// The arguments of calls, as a mention and the position of its use.
    arguments_by_callee: HashMap<String, Vec<(MentionId, usize)>>,
    /// The names of functions that may be used as values, or called by a macro.
    values: HashSet<String>,
    /// The name of each field, and of its type.
    fields_by_struct: HashMap<String, HashMap<String, Option<String>>>,
    /// The names of the structs, enums and aliases.
    types: HashSet<String>,
    /// Whether each is public.
    traits: HashMap<String, bool>,
    /// The names of the plain functions that `macro_rules!` define, and whether each takes `self`.
    generated: HashSet<(String, bool)>,
    words_by_macro: HashMap<String, HashSet<String>>,
    /// Crates whose source is not read.
    foreign_crates: HashSet<String>,
    /// What is in scope at each `#[target_data]`, by its file and line.
    blocks: HashMap<(usize, usize), Surroundings>,
    /// The times of each arm of an `if` or a `match`.
    branches: Vec<Range<usize>>,
    repeats: Vec<updates::Repeat>,
    /// The times of each `return`, `break` and `continue`.
    jumps: Vec<usize>,
    clock: usize,
    summaries: fate::Summaries,
}

/// A module, or the body of a function.
#[derive(Default)]
struct Scope {
    name: String,
    parent: Option<ScopeId>,
    is_module: bool,
    imports: HashMap<String, Vec<String>>,
    self_type: Option<String>,
}

#[derive(Clone, Default)]
struct Surroundings {
    scope: Option<ScopeId>,
    names: Vec<(String, VariableId)>,
}

#[derive(Default)]
struct Function {
    name: String,
    scope: Option<ScopeId>,
    is_public: bool,
    self_type: Option<String>,
    of_trait: Option<String>,
    has_receiver: bool,
    parameters: Vec<VariableId>,
    /// Whether its return type shows that it borrows nothing.
    returns_owned: bool,
    /// The words of its return type, unless that has `Self` or a type parameter.
    output: Option<HashSet<String>>,
    /// The parameters that a variant takes as device pointers.
    device_parameters: Vec<VariableId>,
}

pub struct Variable {
    origin: Origin,
    /// What a parameter's type shows.
    access: Access,
    type_name: Option<String>,
    /// The path of the function whose value it starts as, and the scope of the call.
    maker: Option<(Vec<String>, Option<ScopeId>)>,
    /// Whether it is declared `mut`, and the number that it starts as.
    is_mutable: bool,
    value: Option<sections::Polynomial>,
    pub mentions: Vec<MentionId>,
    /// The variables that its value may come from.
    sources: Vec<VariableId>,
}

#[derive(Clone, PartialEq)]
enum Origin {
    Local,
    /// A variable from outside a `target_data` block.
    Outer,
    Parameter(FunctionId, usize),
    Closure(FunctionId),
    Item(Vec<String>, Option<ScopeId>),
    /// The value of a call.
    Result,
}

/// One place expression, such as `self.u[i]`.
pub struct Mention {
    pub variable: VariableId,
    pub steps: Vec<Step>,
    uses: Vec<Use>,
    /// The mention from which on all that is left of it is a value that borrows nothing.
    pub spent_at: Option<MentionId>,
    /// Whether a closure holds it.
    pub is_captured: bool,
    /// Whether every element that it names is assigned, and none is read.
    pub is_overwritten: bool,
    /// Whether it is in the clauses or the bounds of a region, and so read before that runs.
    pub is_before_region: bool,
    is_in_region: bool,
    /// Its file, and the lines and columns that rustc may give for its dereferences and indexings.
    pub file: Option<usize>,
    pub points: Vec<(usize, usize)>,
    pub brackets: Vec<(usize, usize)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Step {
    Field(String),
    /// `[i]`
    Element,
    /// Each element in turn. In the way to some data, any element.
    Each,
    /// `[lo..hi]`
    Part,
    /// The place is used as a value, which copies it unless it is a reference.
    Value,
    /// A method of slices, iterators or arrays, which a struct's method of that name is not.
    Builtin,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Shared,
    Mutable,
    Unknown,
}

/// Part of a value: at `within` in it, is what lies at `steps` from a mention's variable.
#[derive(Clone)]
struct Borrow {
    mention: MentionId,
    within: Vec<Step>,
    steps: Vec<Step>,
    /// What the step at each position selects, where its index shows that.
    sections: Vec<(usize, sections::Section)>,
    access: Access,
}

struct Use {
    borrow: Borrow,
    kind: Kind,
    time: usize,
    branch: Option<usize>,
    repeat: Option<usize>,
}

#[derive(Clone)]
enum Kind {
    /// A region captures it.
    Construct(Writes),
    /// A data directive or a routine names it.
    Directive,
    /// An update from the device, and one to it.
    Pull,
    Push,
    Read,
    /// A pattern tests it, which reads no more than one value.
    Test,
    /// It may be written, and perhaps read.
    Write,
    Fill,
    Swap,
    Bind(VariableId),
    Return(FunctionId),
    Argument(Call, usize),
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writes {
    #[default]
    No,
    Perhaps,
    Yes,
}

#[derive(Clone)]
struct Call {
    callee: Callee,
    arity: usize,
    scope: Option<ScopeId>,
    result: VariableId,
    is_dispatched: bool,
    /// What happens to an argument if the callee is not in the source.
    otherwise: Otherwise,
}

/// Fields of a value of some type.
#[derive(Clone)]
struct Receiver {
    /// The type's name, or else a function that gives one.
    root: Option<String>,
    maker: Option<(Vec<String>, Option<ScopeId>)>,
    fields: Vec<String>,
}

#[derive(Clone)]
enum Callee {
    Path(Vec<String>),
    /// With the name of its receiver's type, where a declaration shows that.
    Method(String, Option<Receiver>),
    Value(VariableId),
}

#[derive(Clone, Copy, PartialEq)]
enum Otherwise {
    Nothing,
    /// Nothing for a slice, whose method it is, and anything for a struct.
    View,
    Read,
    Anything,
}

impl Program {
    fn add_variable(&mut self, origin: Origin) -> VariableId {
        self.variables.push(Variable {
            origin,
            access: Access::Unknown,
            type_name: None,
            maker: None,
            is_mutable: false,
            value: None,
            mentions: Vec::new(),
            sources: Vec::new(),
        });
        self.variables.len() - 1
    }

    /// Whether `writer` may change the value of the place that `reader` names.
    pub fn may_change(&self, writer: MentionId, reader: MentionId) -> bool {
        let [writer, reader] = [writer, reader].map(|own| &self.mentions[own]);
        let changes = |own: &Use| match &own.kind {
            _ if own.borrow.access != Access::Unknown => own.borrow.access == Access::Mutable,
            Kind::Argument(call, _) => {
                call.otherwise == Otherwise::Anything && writer.steps.len() < reader.steps.len()
            }
            _ => false,
        };
        writer.variable == reader.variable
            && writer
                .steps
                .iter()
                .zip(&reader.steps)
                .all(|(own, other)| own == other)
            && writer.uses.iter().any(changes)
    }

    /// Whether host code gives the mention to a variable, a call or a routine.
    pub fn is_lent(&self, mention: MentionId) -> bool {
        let own = &self.mentions[mention];
        !self.is_item(mention) && !own.is_in_region && !own.uses.is_empty()
    }

    /// Whether it is of a constant or a function, and not of a variable.
    pub fn is_item(&self, mention: MentionId) -> bool {
        let variable = &self.variables[self.mentions[mention].variable];
        matches!(variable.origin, Origin::Item(..))
    }

    /// Whether the mention is an argument of a call.
    pub fn is_argument(&self, mention: MentionId) -> bool {
        let mut uses = self.mentions[mention].uses.iter();
        uses.any(|own| matches!(&own.kind, Kind::Argument(call, _) if call.otherwise == Otherwise::Anything))
    }
}

impl Borrow {
    /// What is left of it in the part `step` of the value.
    fn project(mut self, step: Step) -> Option<Self> {
        // Only some of the chunks are taken.
        if let (Some(Step::Each), Step::Element | Step::Part) = (self.within.first(), &step) {
            (self.sections.iter_mut()).for_each(|own| own.1.counters.clear());
        }
        match (self.within.first(), &step) {
            (None, _) => self.steps.push(step),
            (Some(Step::Field(own)), Step::Field(other)) if own != other => return None,
            (Some(Step::Field(_)), Step::Builtin) => return None,
            (Some(Step::Field(_)), Step::Field(_))
            | (Some(Step::Each), Step::Each | Step::Element) => {
                self.within.remove(0);
            }
            (_, Step::Value) | (Some(Step::Each), Step::Part | Step::Builtin) => {}
            _ => self.steps.push(Step::Unknown),
        }
        Some(self)
    }
}

/// All that the value of an expression may borrow.
#[derive(Clone, Default)]
struct Value(Vec<Borrow>);

impl Value {
    fn project(self, step: Step) -> Self {
        let each = self.0.into_iter();
        Self(each.filter_map(|own| own.project(step.clone())).collect())
    }

    /// The value that has this one as its part `step`.
    fn wrap(mut self, step: Step) -> Self {
        (self.0.iter_mut()).for_each(|own| own.within.insert(0, step.clone()));
        self
    }

    fn field(self, position: usize) -> Self {
        self.wrap(Step::Field(position.to_string()))
    }

    fn through(mut self, access: Access) -> Self {
        for own in self.0.iter_mut().filter(|own| own.access != Access::Shared) {
            // A mutable reference to a wrapper says nothing of what that has borrowed.
            if access == Access::Shared || (access == Access::Mutable && own.within.is_empty()) {
                own.access = access;
            }
        }
        self
    }

    fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }
}

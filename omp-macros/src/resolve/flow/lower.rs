//! From syntax to mentions and their uses: functions, statements and names.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Attribute, Block, Expr, FnArg, Signature, Stmt, Type};

use super::indices::Counter;
use super::source::{POINTERS, Place, add_words, type_name};
use super::{
    Access, Borrow, Function, FunctionId, Kind, Mention, MentionId, Origin, Program, ScopeId, Step,
    Surroundings, Use, Value, VariableId,
};
use crate::parse::syntax::{is_capitalised, is_named, name_of, unwrapped};

/// A `target_data` block, whose syntax must not move while this is in use.
#[derive(Default)]
pub struct Lowered {
    /// The variables from outside, by name.
    pub outer: HashMap<String, VariableId>,
    /// Each comes before those inside it.
    pub units: Vec<Unit>,
    /// The innermost unit of each mention, and whether the mention is sure to be evaluated with it.
    pub homes: HashMap<MentionId, (usize, bool)>,
    /// The index at each step of a mention, and the mentions in it.
    pub indices: HashMap<(MentionId, usize), (Expr, Range<MentionId>)>,
}

/// Code that statements can be put in front of, or that runs such code any number of times.
pub struct Unit {
    pub kind: UnitKind,
    /// The address of its `Stmt` or `Expr`.
    pub node: usize,
    pub children: Vec<usize>,
    pub mentions: Range<MentionId>,
    pub binding: Binding,
    /// The mention that it overwrites, if that is the last thing that it does.
    pub overwrites: Option<MentionId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UnitKind {
    Statement,
    Expression,
    /// What a `let` condition matches. Its temporaries must outlive it.
    Scrutinee,
    Loop,
    Closure,
}

/// For how long a unit may keep what it borrows.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    None,
    /// To the end of the unit that it is in.
    Let,
    Outer,
}

pub fn address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

pub(super) struct Lowerer<'a> {
    pub program: &'a mut Program,
    pub place: Option<Place>,
    pub scope: Option<ScopeId>,
    pub names: Vec<(String, VariableId)>,
    pub function: Option<FunctionId>,
    pub branch: Option<usize>,
    pub repeat: Option<usize>,
    pub counters: Vec<Counter>,
    /// Inside a region: the first variable that is its own.
    pub region: Option<VariableId>,
    /// Whether this is the source of a region's loop, whose bounds the host works out.
    pub in_header: bool,
    pub is_before_region: bool,
    /// Whether the next call is that of a `dispatch` which may choose a variant.
    pub is_dispatched: bool,
    /// The places that `mem::take` has emptied, and the variables that hold what it gave.
    pub emptied: HashSet<(VariableId, Vec<Step>)>,
    pub taken: HashSet<VariableId>,
    pub block: Option<Lowered>,
    is_outer: &'a dyn Fn(&str) -> bool,
    around: Vec<(String, VariableId)>,
    unit: Option<(usize, usize)>,
    /// Whether no code can be put in here, and whether it may not be evaluated with its unit.
    is_sealed: bool,
    is_nested: bool,
}

impl Program {
    /// `span` is of the first clause.
    pub fn lower_block(
        &mut self,
        block: &Block,
        span: Span,
        is_mapped: &dyn Fn(&str) -> bool,
    ) -> Lowered {
        // The block may pass a function to code that was summarised without it.
        self.summaries.reopen();
        let path = span.local_file();
        let file = (self.files.iter()).position(|own| path.as_deref() == Some(own.as_ref()));
        let around = file.and_then(|file| self.blocks.get(&(file, span.start().line)));
        // A macro has made a block that is not in the source, so only functions are known by name.
        let functions = (around.is_none())
            .then(|| HashSet::<String>::from_iter(self.functions_by_name.keys().cloned()));
        let Surroundings { scope, names } = around.cloned().unwrap_or_default();
        let is_outer = &|name: &str| match &functions {
            _ if is_mapped(name) => true,
            Some(functions) => !functions.contains(name) && !name.starts_with(char::is_uppercase),
            None => names.iter().any(|(own, _)| own == name),
        };
        let mut lowerer = Lowerer {
            block: Some(Lowered::default()),
            is_outer,
            around: names.clone(),
            ..Lowerer::new(self, None, scope)
        };
        lowerer.unit(UnitKind::Expression, 0, |this| {
            let value = this.block(block);
            this.leave(value);
        });
        lowerer.block.unwrap_or_default()
    }
}

impl<'a> Lowerer<'a> {
    fn new(program: &'a mut Program, place: Option<Place>, scope: Option<ScopeId>) -> Self {
        Self {
            program,
            place,
            scope,
            names: Vec::new(),
            function: None,
            branch: None,
            repeat: None,
            counters: Vec::new(),
            region: None,
            in_header: false,
            is_before_region: false,
            is_dispatched: false,
            emptied: HashSet::new(),
            taken: HashSet::new(),
            block: None,
            is_outer: &|_| false,
            around: Vec::new(),
            unit: None,
            is_sealed: false,
            is_nested: false,
        }
    }

    pub fn function(
        program: &'a mut Program,
        place: &Place,
        mut function: Function,
        attributes: &[Attribute],
        signature: &Signature,
        body: &Block,
    ) {
        let (id, name) = (program.functions.len(), name_of(&signature.ident));
        let scope = program.add_scope(&name, Some(place.scope), false);
        program.scopes[scope].self_type = function.self_type.clone();
        (program.functions_by_name.entry(name.clone()).or_default()).push(id);
        (function.name, function.scope) = (name, Some(place.scope));
        function.has_receiver = signature.receiver().is_some();
        let output = signature.output.to_token_stream().to_string();
        function.returns_owned = !["&", "'", "impl ", "dyn "]
            .iter()
            .any(|own| output.contains(own));
        let mut words = HashSet::new();
        add_words(signature.output.to_token_stream(), &mut words);
        let mut generics = signature.generics.type_params();
        let is_open =
            words.contains("Self") || generics.any(|own| words.contains(&name_of(&own.ident)));
        function.output = (!is_open).then_some(words);
        program.functions.push(function);
        let inner = Place {
            scope,
            ..place.clone()
        };
        let mut this = Self::new(program, Some(inner), Some(scope));
        this.function = Some(id);
        for input in &signature.inputs {
            match input {
                FnArg::Receiver(own) => {
                    let variable = this.parameter(id, Some(&own.ty));
                    this.names.push(("self".to_owned(), variable));
                }
                FnArg::Typed(own) => {
                    let variable = this.parameter(id, Some(&own.ty));
                    this.name_parameter(&own.pat, variable);
                }
            }
        }
        this.program.functions[id].device_parameters = this.device_parameters(attributes);
        let value = match attributes.iter().find(|own| is_named(own, "target")) {
            Some(attribute) => this.target_function(attribute, body),
            None => this.block(body),
        };
        this.leave(value);
    }

    pub fn parameter(&mut self, function: FunctionId, ty: Option<&Type>) -> VariableId {
        let position = self.program.functions[function].parameters.len();
        let variable = self
            .program
            .add_variable(Origin::Parameter(function, position));
        self.program.functions[function].parameters.push(variable);
        self.note_type(variable, ty.and_then(type_name));
        if let Some(Type::Reference(own)) = ty {
            self.program.variables[variable].access = access_of(own.mutability.is_some());
        }
        variable
    }

    fn note_type(&mut self, variable: VariableId, name: Option<String>) {
        self.program.variables[variable].type_name = match name.as_deref() {
            Some("Self") => self.program.self_type(self.scope).cloned(),
            _ => name,
        };
    }

    pub fn name_parameter(&mut self, pattern: &syn::Pat, variable: VariableId) {
        match pattern {
            syn::Pat::Ident(own) => {
                self.program.variables[variable].is_mutable = own.mutability.is_some();
                self.names.push((name_of(&own.ident), variable));
            }
            other => {
                let value = self.mention(variable);
                self.bind(other, value);
            }
        }
    }

    pub fn variable(&mut self, name: &str) -> Option<VariableId> {
        if let Some((_, variable)) = self.names.iter().rfind(|(own, _)| own == name) {
            return Some(*variable);
        }
        let block = self.block.as_mut().filter(|_| (self.is_outer)(name))?;
        let outer = block.outer.entry(name.to_owned()).or_insert_with(|| {
            let variable = self.program.add_variable(Origin::Outer);
            let same = self.around.iter().rfind(|(own, _)| own == name);
            if let Some(&(_, same)) = same {
                self.program.variables[variable].sources.push(same);
                self.program.variables[variable].type_name =
                    self.program.variables[same].type_name.clone();
                self.program.variables[variable].maker = self.program.variables[same].maker.clone();
            }
            variable
        });
        Some(*outer)
    }

    pub fn mention(&mut self, variable: VariableId) -> Value {
        let mention = self.program.mentions.len();
        self.program.variables[variable].mentions.push(mention);
        self.program.mentions.push(Mention {
            variable,
            steps: Vec::new(),
            uses: Vec::new(),
            spent_at: None,
            is_captured: false,
            is_overwritten: false,
            is_before_region: self.is_before_region,
            is_in_region: self.region.is_some(),
            file: self.place.as_ref().map(|place| place.file),
            points: Vec::new(),
            brackets: Vec::new(),
        });
        if let (Some(block), Some((unit, _))) = (&mut self.block, self.unit) {
            block.homes.insert(mention, (unit, !self.is_nested));
        }
        let access = self.program.variables[variable].access;
        Value(vec![Borrow {
            mention,
            within: Vec::new(),
            steps: Vec::new(),
            sections: Vec::new(),
            access: if access == Access::Shared {
                access
            } else {
                Access::Unknown
            },
        }])
    }

    pub fn record(&mut self, value: Value, kind: Kind) {
        self.program.clock += 1;
        for borrow in value.0 {
            let (mention, variable) = (
                borrow.mention,
                self.program.mentions[borrow.mention].variable,
            );
            let kind = match self.region {
                Some(first_own) if variable >= first_own && self.is_local(variable) => continue,
                Some(_) => super::constructs::in_region(&kind, &borrow),
                None => kind.clone(),
            };
            let position = self.program.mentions[mention].uses.len();
            match &kind {
                Kind::Bind(target) => self.program.variables[*target].sources.push(variable),
                Kind::Argument(call, _) if let Some(name) = call.callee.name() => {
                    let arguments = self.program.arguments_by_callee.entry(name.to_owned());
                    arguments.or_default().push((mention, position));
                }
                _ => {}
            }
            self.program.mentions[mention].uses.push(Use {
                borrow,
                kind,
                time: self.program.clock,
                branch: self.branch,
                repeat: self.repeat,
            });
        }
    }

    pub fn is_local(&self, variable: VariableId) -> bool {
        self.program.variables[variable].origin != Origin::Outer
    }

    /// The value of the function, the closure or the block.
    pub fn leave(&mut self, value: Value) {
        self.record(value, self.function.map_or(Kind::Write, Kind::Return));
    }

    /// Lowers code whose value borrows nothing.
    pub fn spend(&mut self, lower: impl FnOnce(&mut Self)) -> Value {
        let first = self.program.mentions.len();
        lower(self);
        self.spend_from(first);
        Value::default()
    }

    pub fn spend_from(&mut self, first: MentionId) {
        let end = self.program.mentions.len();
        for mention in &mut self.program.mentions[first..] {
            mention.spent_at.get_or_insert(end);
        }
    }

    pub fn read(&mut self, expr: &Expr) -> Value {
        self.spend(|this| {
            let value = this.value(expr);
            this.record(value, Kind::Read);
        })
    }

    pub fn unit<T>(
        &mut self,
        kind: UnitKind,
        node: usize,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (outer, first) = ((self.unit, self.is_nested), self.program.mentions.len());
        let Some(block) = self.block.as_mut().filter(|_| !self.is_sealed) else {
            self.is_nested = true;
            let value = lower(self);
            self.is_nested = outer.1;
            return value;
        };
        let id = block.units.len();
        block.units.push(Unit {
            kind,
            node,
            children: Vec::new(),
            mentions: first..first,
            binding: Binding::None,
            overwrites: None,
        });
        if let Some((parent, _)) = self.unit {
            block.units[parent].children.push(id);
        }
        self.unit = Some((id, node));
        let (value, end) = (lower(self), self.program.mentions.len());
        self.edit_unit(|unit| unit.mentions.end = end);
        self.unit = outer.0;
        value
    }

    pub fn edit_unit(&mut self, edit: impl FnOnce(&mut Unit)) {
        if let (Some(block), Some((unit, _))) = (&mut self.block, self.unit) {
            edit(&mut block.units[unit]);
        }
    }

    /// Lowers code that nothing can be put into.
    pub fn sealed<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let was_sealed = std::mem::replace(&mut self.is_sealed, true);
        let value = lower(self);
        self.is_sealed = was_sealed;
        value
    }

    /// The same, for code that may run any number of times, or not at all.
    pub fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.sealed(|this| this.unit(UnitKind::Expression, 0, lower))
    }

    pub fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.names.len();
        let value = lower(self);
        self.names.truncate(depth);
        value
    }

    pub fn branch<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let id = self.program.branches.len();
        self.program
            .branches
            .push(self.program.clock + 1..usize::MAX);
        let outer = self.branch.replace(id);
        let value = self.scoped(lower);
        (self.program.branches[id].end, self.branch) = (self.program.clock + 1, outer);
        value
    }

    pub fn expression_unit(&mut self, expr: &Expr) -> Value {
        self.unit(UnitKind::Expression, address(expr), |this| this.value(expr))
    }

    pub fn block(&mut self, block: &Block) -> Value {
        self.block_with(block, |this, expr| this.value(expr))
    }

    /// `lower` takes the expression of each statement.
    pub fn block_with(
        &mut self,
        block: &Block,
        lower: impl Fn(&mut Self, &Expr) -> Value,
    ) -> Value {
        self.scoped(|this| {
            let mut value = Value::default();
            for statement in &block.stmts {
                value = this
                    .unit(
                        UnitKind::Statement,
                        address(statement),
                        |this| match statement {
                            Stmt::Expr(expr, semicolon) => {
                                this.unit = this.unit.map(|(unit, _)| (unit, address(expr)));
                                Some(lower(this, expr)).filter(|_| semicolon.is_none())
                            }
                            Stmt::Macro(own) => {
                                Some(this.macro_call(&own.mac)).filter(|_| own.semi_token.is_none())
                            }
                            Stmt::Local(local) => {
                                this.local(local);
                                None
                            }
                            Stmt::Item(item) => {
                                this.item(item);
                                None
                            }
                        },
                    )
                    .unwrap_or_default();
            }
            value
        })
    }

    fn item(&mut self, item: &syn::Item) {
        match (&self.place, item) {
            (Some(place), _) => self.program.add_item(item, place),
            (None, syn::Item::Macro(own)) if let Some(name) = &own.ident => {
                self.program.add_macro(name, Some(&own.mac));
            }
            _ => {}
        }
    }

    fn local(&mut self, local: &syn::Local) {
        let Some(init) = &local.init else {
            return self.bind(&local.pat, Value::default());
        };
        let value = match local
            .attrs
            .iter()
            .any(|own| is_named(own, "declare_target"))
        {
            true => self.region(|this| this.value(&init.expr)),
            false => self.matched(&init.expr, [&local.pat]),
        };
        if let Some((_, otherwise)) = &init.diverge {
            self.branch(|this| this.value(otherwise));
        }
        self.edit_unit(|unit| unit.binding = Binding::Let);
        let (first, declared) = (
            self.program.variables.len(),
            declared(&local.pat, &init.expr),
        );
        let numbers = Vec::from_iter(declared.iter().map(|own| self.polynomial(own.2)));
        self.bind(&local.pat, value);
        if super::calls::is_take(&init.expr) {
            self.taken.insert(first);
        }
        for ((name, ty, expr), number) in declared.into_iter().zip(numbers) {
            if let Some(variable) = self.variable(&name).filter(|own| *own >= first) {
                self.note_type(variable, ty.map_or_else(|| made_type(expr), type_name));
                let own = &mut self.program.variables[variable];
                own.maker = super::calls::maker(expr).map(|path| (path, self.scope));
                own.value = number;
            }
        }
    }

    /// Notes that `whole`, which assigns or fills `target`, leaves none of its old elements.
    pub fn note_overwritten(&mut self, target: MentionId, whole: &Expr) {
        self.program.mentions[target].is_overwritten = self.region.is_none();
        if self.unit.is_some_and(|(_, node)| node == address(whole)) && !self.is_sealed {
            self.edit_unit(|unit| unit.overwrites = Some(target));
        }
    }
}

/// The variables of a `let` that have an expression to themselves, each with any type that it is given.
fn declared<'a>(
    pattern: &'a syn::Pat,
    expr: &'a Expr,
) -> Vec<(String, Option<&'a Type>, &'a Expr)> {
    match (pattern, unwrapped(expr)) {
        (syn::Pat::Ident(own), _) => vec![(name_of(&own.ident), None, expr)],
        (syn::Pat::Type(typed), _) if let syn::Pat::Ident(own) = &*typed.pat => {
            vec![(name_of(&own.ident), Some(&typed.ty), expr)]
        }
        (syn::Pat::Tuple(own), Expr::Tuple(values)) if own.elems.len() == values.elems.len() => {
            let pairs = own.elems.iter().zip(&values.elems);
            pairs
                .flat_map(|(own, value)| declared(own, value))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The type that a literal or a constructor names.
fn made_type(expr: &Expr) -> Option<String> {
    let name = match unwrapped(expr) {
        Expr::Struct(own) => &own.path.segments.last()?.ident,
        Expr::Call(call) if let Expr::Path(own) = &*call.func => {
            let mut names = own.path.segments.iter().rev().map(|own| &own.ident);
            names.next().filter(|own| {
                ["new", "default", "with_capacity"]
                    .iter()
                    .any(|name| *own == name)
            })?;
            names
                .next()
                .filter(|own| is_capitalised(own) && !POINTERS.iter().any(|name| *own == name))?
        }
        Expr::Macro(own) if own.mac.path.is_ident("vec") => return Some("Vec".to_owned()),
        _ => return None,
    };
    Some(name_of(name))
}

pub(super) fn access_of(is_mutable: bool) -> Access {
    if is_mutable {
        Access::Mutable
    } else {
        Access::Shared
    }
}

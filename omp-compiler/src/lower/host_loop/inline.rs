//! Copies a region into the one that stands for its host loop.

use std::collections::HashMap;

use super::{Binding, Composer, Member, terms};
use crate::ir::cloner::{Cloner, Names};
use crate::ir::structure::any;
use crate::ir::{
    Builder, Definition, For, Handle, Kernel, Memory, Operation, Reduction, Sharing, SiteId,
    Statement, Type, Value, Variable,
};
use crate::{BufferSource, ParameterSource, Region};

struct Inliner<'a> {
    source: &'a Kernel,
    names: Names,
    parameters: Vec<Value>,
    /// The captured numbers that the region writes, which are variables now.
    numbers: HashMap<Memory, Variable>,
    first_site: usize,
}

/// Whether its serial IR and the directives on its loops say all that there is to it.
fn is_plain(region: &Region) -> bool {
    let (teamwork, clauses) = (&region.teamwork, &region.teamwork.clauses);
    region.merges.is_empty()
        && !teamwork.is_observed
        && teamwork.withheld.is_empty()
        && clauses.warnings.is_empty()
        && clauses.guarded.is_empty()
}

impl Composer<'_> {
    /// `at` is the member's position.
    pub(super) fn inline(&mut self, member: &Member<'_>, at: usize) -> Result<(), &'static str> {
        const UNSUITED: &str = "a region uses its threads, or reduces more than numbers";
        let (region, source) = (member.region, &member.region.kernel);
        is_plain(region).then_some(()).ok_or(UNSUITED)?;
        let mut inliner = Inliner {
            source,
            names: Names::default(),
            parameters: self.parameters[at].clone(),
            numbers: HashMap::new(),
            first_site: self.region.sites.len(),
        };
        for (parameter, from) in inliner.parameters.iter_mut().zip(&region.parameters) {
            if let ParameterSource::Field { capture, .. } = from
                && let Binding::Read(variable) = member.bindings[*capture]
            {
                let value = self.builder.get(self.variables[variable].ok_or(UNSUITED)?);
                *parameter = self.builder.cast(value, self.builder.scalar_of(*parameter));
            }
        }
        for (memory, from) in source.buffers().zip(&region.buffers) {
            let own = match from {
                BufferSource::Table(_) => {
                    self.region.buffers.push(from.clone());
                    (self.builder.kernel.memories).push(source.memories[memory].clone())
                }
                BufferSource::Capture(capture) => match member.bindings[*capture] {
                    Binding::Buffer(number, _) => self.memories[number + 1],
                    Binding::Written(variable) => {
                        (inliner.numbers).insert(memory, self.variables[variable].ok_or(UNSUITED)?);
                        continue;
                    }
                    Binding::Fixed | Binding::Read(_) => return Err(UNSUITED),
                },
            };
            inliner.names.memories.insert(memory, own);
        }
        let is_atomic = |one: &Statement| {
            matches!(one, Statement::Let(value) if matches!(source.operation(*value),
                Operation::Atomic { memory, .. } if inliner.numbers.contains_key(memory)))
        };
        (!any(&source.body, is_atomic))
            .then_some(())
            .ok_or(UNSUITED)?;
        for (_, site) in region.sites.iter() {
            self.region.sites.push(site.clone());
        }
        (inliner
            .statements(&mut self.builder, &source.body)
            .then_some(()))
        .ok_or(UNSUITED)
    }
}

impl Inliner<'_> {
    fn site(&self, site: SiteId) -> SiteId {
        SiteId::from_index(self.first_site + site.index())
    }

    fn sharing(&self, sharing: &Sharing) -> Sharing {
        let reduction = |own: &Reduction| Reduction {
            variable: self.names.variables.of(own.variable),
            op: own.op,
        };
        let buffers = sharing
            .independent
            .iter()
            .filter_map(|own| self.names.memories.get(*own));
        Sharing {
            site: self.site(sharing.site),
            reductions: sharing.reductions.iter().map(reduction).collect(),
            independent: buffers.collect(),
            ..*sharing
        }
    }
}

impl Cloner for Inliner<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn operand(&mut self, builder: &mut Builder, value: Value) -> Value {
        match *self.source.operation(value) {
            Operation::Constant(constant) => builder.constant(constant),
            Operation::Parameter(position) => self.parameters[position],
            _ => self.names.values.of(value),
        }
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let Definition { ty, operation } = self.source.values[value].clone();
        if let Operation::Load { memory, .. } = operation
            && let Some(variable) = self.numbers.get(&memory)
        {
            let held = builder.get(*variable);
            return builder.cast(held, ty.scalar);
        }
        let operation = self.renamed(builder, operation);
        builder.compute(ty, operation)
    }

    fn variable_type(&self, _: &Builder, variable: Variable) -> Type {
        self.source.variables[variable]
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let mut own = match statement {
            Statement::Reserve(memory) => {
                let own = (builder.kernel.memories).push(self.source.memories[*memory].clone());
                builder.push(Statement::Reserve(self.names.memories.insert(*memory, own)));
                return true;
            }
            Statement::Store { memory, value, .. }
                if let Some(&variable) = self.numbers.get(memory) =>
            {
                let (stored, scalar) = (
                    self.operand(builder, *value),
                    builder.kernel.variables[variable].scalar,
                );
                let value = terms::from_stored(builder, stored, scalar);
                builder.set(variable, value);
                return true;
            }
            Statement::For(range) => {
                let [start, end] = [range.start, range.end].map(|own| self.operand(builder, own));
                let own = builder.empty_loop(start, end);
                self.names.labels.insert(range.label, own.label);
                self.names.values.insert(range.index, own.index);
                let body = self.nested(builder, &range.body);
                builder.push(Statement::For(For {
                    body,
                    sharing: range.sharing.as_ref().map(|own| self.sharing(own)),
                    unroll: range.unroll,
                    ..own
                }));
                return true;
            }
            Statement::Store { .. } | Statement::Check { .. } | Statement::Print { .. } => {
                statement.clone()
            }
            _ => return self.same_statement(builder, statement),
        };
        if let Statement::Store {
            site: Some(site), ..
        }
        | Statement::Check { site, .. }
        | Statement::Print { site, .. } = &mut own
        {
            *site = self.site(*site);
        }
        self.same_statement(builder, &own)
    }
}

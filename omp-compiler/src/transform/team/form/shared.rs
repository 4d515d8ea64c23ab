//! Moves the team's variables that its threads write into memory.
//!
//! This comes before the analysis, which then assumes nothing about what a thread reads from one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::Refusal;
use crate::collective::from_stored;
use crate::ir::structure::{outer_assignments, walk};
use crate::ir::team::{Role, Teamwork};
use crate::ir::{
    Block, Builder, For, Kernel, Label, Memory, MemoryInfo, Operation, Scalar, SiteId, Space,
    Statement, Value, Variable,
};
use crate::transform::push_rewritten;

struct Mover<'a> {
    roles: &'a BTreeMap<Label, Role>,
    teamwork: &'a Teamwork,
    cells: BTreeMap<Variable, Memory>,
    /// The variables whose value is in their cell here.
    moved: HashMap<Variable, Memory>,
    /// Whether this is outside a loop over teams.
    is_before_teams: bool,
}

pub fn move_to_memory(
    mut kernel: Kernel,
    roles: &BTreeMap<Label, Role>,
    teamwork: &Teamwork,
) -> Result<Kernel, Refusal> {
    let mut shared = BTreeSet::new();
    walk(&kernel.body, |statement| {
        if let Statement::For(range) = statement
            && let Some(Role::Parallel { .. }) = roles.get(&range.label)
        {
            let whole = std::slice::from_ref(statement);
            shared.extend(&outer_assignments(whole) & &unreduced_assignments(whole, roles));
        }
    });
    if shared
        .iter()
        .any(|variable| teamwork.tied.contains(variable))
    {
        return Err(Refusal::Unsupported(
            "a team's threads change a reference or an iterator that they share. Share an index, \
             or declare the variable inside the `parallel`"
                .into(),
        ));
    }
    let cell = |variable: Variable| {
        let scalar = kernel.variables[variable].scalar.in_memory();
        let bytes = scalar.bytes();
        let memory = kernel.memories.push(MemoryInfo {
            name: "shared".into(),
            space: Space::Private { bytes },
            element: Some(scalar),
        });
        (variable, memory)
    };
    let mut mover = Mover {
        roles,
        teamwork,
        cells: shared.into_iter().map(cell).collect(),
        moved: HashMap::new(),
        is_before_teams: roles.values().any(|role| matches!(role, Role::Teams(_))),
    };
    let body = std::mem::take(&mut kernel.body);
    let mut builder = Builder::new(kernel);
    mover.block(&mut builder, body);
    Ok(builder.finish())
}

/// The variables that each thread accumulates by itself in this loop.
fn reduced(range: &For, roles: &BTreeMap<Label, Role>) -> Vec<Variable> {
    let reductions = match (roles.get(&range.label), &range.sharing) {
        (Some(Role::Parallel { reductions, .. }), _) => &reductions[..],
        (Some(Role::Work(_)), Some(sharing)) => &sharing.reductions,
        _ => &[],
    };
    reductions.iter().map(|own| own.variable).collect()
}

fn unreduced_assignments(block: &[Statement], roles: &BTreeMap<Label, Role>) -> BTreeSet<Variable> {
    let assigned = |statement: &Statement| {
        let inner = statement.blocks();
        let mut found =
            BTreeSet::from_iter(inner.flat_map(|block| unreduced_assignments(block, roles)));
        match statement {
            Statement::Set(variable, _) => drop(found.insert(*variable)),
            Statement::For(range) => found = &found - &BTreeSet::from_iter(reduced(range, roles)),
            _ => {}
        }
        found
    };
    block.iter().flat_map(assigned).collect()
}

fn store(builder: &mut Builder, cell: Memory, value: Value, site: Option<SiteId>) {
    let (index, value) = (
        builder.number(Scalar::U32, 0),
        builder.cast(value, builder.scalar_of(value).in_memory()),
    );
    builder.push(Statement::Store {
        memory: cell,
        index,
        value,
        aligned: true,
        site,
    });
}

fn load(builder: &mut Builder, cell: Memory, variable: Variable) -> Value {
    let scalar = builder.kernel.variables[variable].scalar;
    let first = builder.number(Scalar::U32, 0);
    let stored = builder.load(scalar.in_memory(), cell, first);
    from_stored(builder, stored, scalar)
}

impl Mover<'_> {
    fn move_in(&mut self, builder: &mut Builder, variable: Variable) {
        let (cell, value) = (self.cells[&variable], builder.get(variable));
        store(builder, cell, value, None);
        self.moved.insert(variable, cell);
    }

    /// Says whether the variable was in its cell.
    fn move_out(&mut self, builder: &mut Builder, variable: Variable) -> bool {
        let cell = self.moved.remove(&variable);
        if let Some(cell) = cell {
            let value = load(builder, cell, variable);
            builder.set(variable, value);
        }
        cell.is_some()
    }

    /// The cell in which to do an atomic update that was written for a copy.
    fn cell_for(&self, copy: Memory) -> Option<Memory> {
        self.moved.get(self.teamwork.aliases.get(&copy)?).copied()
    }

    fn reserve(&mut self, builder: &mut Builder, variable: Variable) {
        builder.push(Statement::Reserve(self.cells[&variable]));
        self.move_in(builder, variable);
    }

    fn block(&mut self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::Declare(variable)
                    if self.cells.contains_key(&variable) && !self.is_before_teams =>
                {
                    builder.push(statement);
                    self.reserve(builder, variable);
                }
                Statement::Reserve(memory) | Statement::Store { memory, .. }
                    if self.cell_for(memory).is_some() => {}
                Statement::Set(variable, value)
                    if self.moved.contains_key(&variable)
                        && self.teamwork.write_backs.contains(&value) => {}
                Statement::Let(value)
                    if let Operation::Load { memory, .. } | Operation::Atomic { memory, .. } =
                        &mut builder.kernel.values[value].operation
                        && let Some(cell) = self.cell_for(*memory) =>
                {
                    *memory = cell;
                    builder.push(statement);
                }
                Statement::Set(variable, value) if let Some(cell) = self.moved.get(&variable) => {
                    let site = self.teamwork.assignments.get(&(variable, value));
                    store(builder, *cell, value, site.copied());
                }
                Statement::Let(value)
                    if let Operation::Get(variable) = *builder.kernel.operation(value)
                        && let Some(cell) = self.moved.get(&variable) =>
                {
                    // Not through the variable, which would keep a load that nothing uses.
                    let loaded = load(builder, *cell, variable);
                    builder.kernel.values[value].operation = match builder.kernel.operation(loaded)
                    {
                        Operation::Load { .. } => Operation::Cast(loaded),
                        decoding => decoding.clone(),
                    };
                    builder.push(statement);
                }
                Statement::For(range) => self.counted_loop(builder, range),
                other => {
                    push_rewritten(builder, other, |builder, inner| self.block(builder, inner))
                }
            }
        }
    }

    fn counted_loop(&mut self, builder: &mut Builder, mut range: For) {
        let body = std::mem::take(&mut range.body);
        if let Some(Role::Teams(_)) = self.roles.get(&range.label) {
            // Each team has its own copy of what the teams reduce.
            let mut own = outer_assignments(&body);
            own.retain(|variable| self.cells.contains_key(variable));
            self.is_before_teams = false;
            range.body = builder.block(|builder| {
                own.iter()
                    .for_each(|variable| self.reserve(builder, *variable));
                self.block(builder, body);
                for variable in &own {
                    self.move_out(builder, *variable);
                }
            });
            return builder.push(Statement::For(range));
        }
        let mut apart = reduced(&range, self.roles);
        apart.retain(|variable| self.move_out(builder, *variable));
        range.body = builder.block(|builder| self.block(builder, body));
        builder.push(Statement::For(range));
        for variable in apart {
            self.move_in(builder, variable);
        }
    }
}

//! Chooses where in a `target_data` block the runtime is told of a use, and what it is told.
//!
//! Copying back takes a mutable borrow, which a statement may not allow: `for x in &a { a[0]; }`.
//! But data only becomes stale through a mutable borrow, and that ends all others. So while a shared
//! borrow may be alive, the data is fetched for the statement that made it, and later ones only check.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::TokenStream;
use syn::{Expr, parse_quote};

use super::fields::{self, Field};
use crate::parse::visitors::visit::{self, Visit};
use crate::resolve::flow::{
    Binding, Fate, Lowered, MentionId, Program, Reach, Step, UnitKind, VariableId, Writes,
};

/// A mapped variable.
pub struct Watched<'a> {
    pub name: String,
    pub place: &'a Expr,
    pub variable: VariableId,
    pub path: Vec<Step>,
    pub comes_back: bool,
    /// The mentions that reach it, in order.
    pub fates: Vec<(MentionId, Fate)>,
    /// Whether it can become stale, and so be borrowed mutably.
    pub is_writable: bool,
    pub fields: Vec<Field>,
}

/// The runtime's uses, in the order in which it is told of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Constructs,
    Trusted,
    /// `Read`, if it is a value and not a slice.
    Copied,
    Read,
    /// `Exposed`, if it is a value and not a slice.
    Moved,
    Exposed,
    Overwritten,
}

pub struct Hook {
    pub watched: usize,
    pub usage: Usage,
    /// What selects the part that is used.
    pub index: Option<Expr>,
    pub may_fetch: bool,
    /// What takes its place if the variable owns its data: the uses of each field.
    pub table: Option<TokenStream>,
}

/// A shared borrow that may be alive.
#[derive(Clone, Copy)]
struct Hold {
    /// The unit that made it, and the first mention that it doesn't last to.
    unit: usize,
    until: MentionId,
}

/// The hooks of each unit.
pub fn plan(
    program: &Program,
    lowered: &Lowered,
    all: &[Watched<'_>],
) -> HashMap<usize, Vec<Hook>> {
    let mut hooks = HashMap::new();
    for watched in 0..all.len() {
        let hooks = &mut hooks;
        Planner {
            program,
            lowered,
            all,
            watched,
            hold: None,
            hooks,
        }
        .children(0);
    }
    hooks
}

struct Planner<'a> {
    program: &'a Program,
    lowered: &'a Lowered,
    all: &'a [Watched<'a>],
    watched: usize,
    hold: Option<Hold>,
    hooks: &'a mut HashMap<usize, Vec<Hook>>,
}

impl<'a> Planner<'a> {
    fn fates(&self, unit: usize) -> &'a [(MentionId, Fate)] {
        let (fates, range) = (
            &self.all[self.watched].fates,
            &self.lowered.units[unit].mentions,
        );
        let [start, end] =
            [range.start, range.end].map(|at| fates.partition_point(|own| own.0 < at));
        &fates[start..end]
    }

    fn is_mutated(&self, unit: usize) -> bool {
        self.fates(unit).iter().any(|(_, fate)| fate.is_mutable)
    }

    /// Whether the unit may leave a shared borrow in a variable.
    fn keeps_borrow(&self, unit: usize) -> bool {
        let mentions = self.fates(unit).iter().rev();
        let mentions = mentions.map(|(mention, fate)| (&self.program.mentions[*mention], fate));
        // A closure that writes it holds no shared borrow.
        if (mentions.clone()).any(|(mention, fate)| mention.is_captured && ends_borrows(fate)) {
            return false;
        }
        (mentions.take_while(|(_, fate)| !ends_borrows(fate))).any(|(mention, fate)| {
            mention.spent_at.is_none() && (fate.lasts || mention.is_captured)
        })
    }

    fn keeps_outside(&self, unit: usize) -> bool {
        let own = &self.lowered.units[unit];
        (own.binding == Binding::Outer && self.keeps_borrow(unit))
            || own.children.iter().any(|child| self.keeps_outside(*child))
    }

    /// Whether a loop or a closure must be provided for as a whole, before it starts.
    fn is_opaque(&self, unit: usize) -> bool {
        let is_own = |(mention, _): &(MentionId, Fate)| self.lowered.homes[mention].0 == unit;
        match self.lowered.units[unit].kind {
            UnitKind::Loop if self.fates(unit).iter().any(is_own) => true,
            UnitKind::Loop => !self.is_mutated(unit) && self.keeps_outside(unit),
            UnitKind::Closure => !self.is_mutated(unit),
            _ => false,
        }
    }

    fn children(&mut self, parent: usize) {
        for &unit in &self.lowered.units[parent].children {
            if self.fates(unit).is_empty() || self.is_opaque(unit) {
                continue;
            }
            let own = &self.lowered.units[unit];
            self.hold = self.hold.filter(|hold| own.mentions.start < hold.until);
            if let UnitKind::Loop | UnitKind::Closure = own.kind {
                self.hold = self.hold.filter(|_| !self.is_mutated(unit));
                self.children(unit);
                continue;
            }
            self.unit(unit);
            if own.binding != Binding::None && self.keeps_borrow(unit) {
                let end = self.lowered.units[parent].mentions.end;
                self.hold_until(
                    unit,
                    if own.binding == Binding::Let {
                        end
                    } else {
                        usize::MAX
                    },
                );
            }
        }
    }

    fn hold_until(&mut self, unit: usize, until: MentionId) {
        let hold = self.hold.get_or_insert(Hold { unit, until });
        hold.until = hold.until.max(until);
    }

    fn unit(&mut self, unit: usize) {
        let children = self.lowered.units[unit].children.iter();
        let open = Vec::from_iter(children.filter(|child| !self.is_opaque(**child)));
        let (inner, direct): (Vec<_>, Vec<_>) =
            self.fates(unit).iter().partition(|(mention, _)| {
                (open.iter()).any(|child| self.lowered.units[**child].mentions.contains(mention))
            });
        let first_inner = inner.first().map_or(usize::MAX, |(mention, _)| *mention);
        // What the inner units tell the runtime would undo what this one has.
        let is_merged = direct.iter().any(|(mention, fate)| {
            *mention > first_inner || usages(fate).any(|usage| usage > Usage::Read)
        });
        let own = if is_merged { self.fates(unit) } else { &direct };
        self.add_hooks(unit, own);
        if own.iter().any(|(_, fate)| ends_borrows(fate)) {
            self.hold = None;
        }
        if is_merged || inner.is_empty() {
            return;
        }
        let is_alive = |(mention, fate): &(MentionId, Fate)| {
            let spent_at = self.program.mentions[*mention].spent_at;
            spent_at.is_none_or(|spent| spent > first_inner) && !ends_borrows(fate)
        };
        if direct.iter().any(is_alive) {
            self.hold_until(unit, self.lowered.units[unit].mentions.end);
        }
        self.children(unit);
    }

    fn add_hooks(&mut self, unit: usize, fates: &[(MentionId, Fate)]) {
        let is_early = |mention: &MentionId| {
            self.program.mentions[*mention].is_before_region
                && self.lowered.homes[mention] == (unit, true)
        };
        let mentions = Vec::from_iter(fates.iter().map(|own| (own.0, is_early(&own.0))));
        let together = Vec::from_iter(
            fates
                .iter()
                .zip(&mentions)
                .map(|(own, mention)| (own.1, mention.1)),
        );
        let first = self.hooks.get(&unit).map_or(0, Vec::len);
        let joint = joint_usage(&together);
        joint.inspect(|usage| self.add(unit, *usage, None));
        if joint != Some(Usage::Exposed) {
            self.add_for_each(unit, fates);
        }
        let others = self
            .all
            .iter()
            .enumerate()
            .filter(|own| own.0 != self.watched);
        let range = &self.lowered.units[unit].mentions;
        let swaps = others
            .flat_map(|own| &own.1.fates)
            .filter(|own| own.1.is_swapped && range.contains(&own.0));
        let outside = swaps.fold(Fate::default(), |all, own| all.or(own.1));
        let added = self
            .hooks
            .get_mut(&unit)
            .map_or(&mut [][..], |all| &mut all[first..]);
        if added.iter().all(|own| own.index.is_none()) {
            let table = fields::table(&self.all[self.watched].fields, &mentions, outside);
            added
                .iter_mut()
                .for_each(|own| own.table.clone_from(&table));
        }
    }

    fn add_for_each(&mut self, unit: usize, fates: &[(MentionId, Fate)]) {
        for (mention, fate) in fates {
            for usage in usages(fate) {
                let index = self
                    .index(unit, *mention)
                    .filter(|_| matches!(usage, Usage::Read | Usage::Exposed));
                match (usage, self.overwritten(unit, *mention, index.as_ref())) {
                    (Usage::Exposed, index @ Some(_)) => self.add(unit, Usage::Overwritten, index),
                    _ => self.add(unit, usage, index),
                }
            }
        }
    }

    fn add(&mut self, unit: usize, usage: Usage, index: Option<Expr>) {
        let needs_data = !matches!(usage, Usage::Constructs | Usage::Trusted);
        if let Some(hold) = self.hold.filter(|_| needs_data) {
            // After updates of sections, the program may have all that it reads. The hook checks that.
            if !self.follows_update(hold.unit) {
                let usage = if let Usage::Copied | Usage::Moved = usage {
                    Usage::Copied
                } else {
                    Usage::Read
                };
                self.push(hold.unit, usage, None, true);
            }
        }
        self.push(unit, usage, index, needs_data && self.hold.is_none());
    }

    /// Whether an update from the device comes before the unit in the same block, with no region between.
    fn follows_update(&self, unit: usize) -> bool {
        let mut parents = self.lowered.units.iter();
        let parent = parents.position(|own| own.children.contains(&unit));
        let start = self.lowered.units[unit].mentions.start;
        let earlier = self.fates(parent.unwrap_or(unit)).iter().rev();
        (earlier.skip_while(|(mention, _)| *mention >= start))
            .take_while(|(_, fate)| fate.device_writes == Writes::No)
            .any(|(_, fate)| fate.pulls != Reach::None)
    }

    fn push(&mut self, unit: usize, usage: Usage, index: Option<Expr>, may_fetch: bool) {
        let (watched, hooks) = (self.watched, self.hooks.entry(unit).or_default());
        let covers = |own: &Hook| {
            (own.watched, own.usage) == (watched, usage)
                && own.index.is_none()
                && own.table.is_none()
        };
        if !hooks.iter().any(covers) {
            hooks.push(Hook {
                watched,
                usage,
                index,
                may_fetch,
                table: None,
            });
        }
    }

    /// The steps that a mention takes from the variable, if it names that for certain.
    fn steps_inside(&self, mention: MentionId) -> Option<&'a [Step]> {
        let path = &self.all[self.watched].path;
        self.program.mentions[mention].steps.strip_prefix(&path[..])
    }

    /// The index with which a mention selects from the variable, if it can be evaluated before the unit.
    fn index(&self, unit: usize, mention: MentionId) -> Option<Expr> {
        self.steps_inside(mention)?;
        let (index, inner) =
            (self.lowered.indices).get(&(mention, self.all[self.watched].path.len()))?;
        let is_resident = |own: &(MentionId, Fate)| inner.contains(&own.0);
        let mut earlier = self.lowered.units[unit].mentions.start..mention;
        let is_constant = inner.clone().all(|own| self.program.is_item(own));
        let is_fixed = (is_constant || self.lowered.homes[&mention] == (unit, true))
            && !self
                .all
                .iter()
                .any(|watched| watched.fates.iter().any(is_resident))
            && !earlier.any(|writer| {
                inner
                    .clone()
                    .any(|reader| self.program.may_change(writer, reader))
            });
        (is_fixed && is_pure(index)).then(|| index.clone())
    }

    /// The index of the elements that the unit replaces through a mention, if that is all it does with them.
    fn overwritten(&self, unit: usize, mention: MentionId, index: Option<&Expr>) -> Option<Expr> {
        match self.steps_inside(mention)? {
            _ if self.lowered.units[unit].overwrites != Some(mention) => None,
            [] => Some(parse_quote!(..)),
            [_] => index.cloned(),
            _ => None,
        }
    }
}

/// Whether no shared borrow can be alive after a mention.
fn ends_borrows(fate: &Fate) -> bool {
    fate.is_mutable || fate.device_writes != Writes::No
}

/// The host may use it after one of the unit's regions has written it. With each fate is whether
/// its mention comes before any region.
fn joint_usage(fates: &[(Fate, bool)]) -> Option<Usage> {
    let is_written = fates.iter().any(|own| own.0.device_writes != Writes::No);
    let later = fates.iter().filter(|own| !own.1);
    let host = later.fold(Fate::default(), |all, own| all.or(own.0));
    match fates.len() > 1 && is_written {
        true if host.is_on_host() => Some(Usage::Exposed),
        true if host.is_copied => Some(Usage::Moved),
        _ => None,
    }
}

/// In the order in which the runtime is told of them.
pub fn usages_of_all(fates: &[(Fate, bool)]) -> BTreeSet<Usage> {
    let each = fates.iter().flat_map(|own| usages(&own.0));
    each.chain(joint_usage(fates)).collect()
}

fn usages(fate: &Fate) -> impl Iterator<Item = Usage> + use<> {
    let device_writes = fate.device_writes != Writes::No;
    let is_exposed = fate.writes != Reach::None || (fate.is_on_host() && device_writes);
    let usages = [
        (fate.constructs && !fate.is_trusted, Usage::Constructs),
        (fate.is_trusted, Usage::Trusted),
        (fate.is_copied, Usage::Copied),
        (fate.reads != Reach::None && !is_exposed, Usage::Read),
        (
            fate.is_swapped || (fate.is_copied && device_writes),
            Usage::Moved,
        ),
        (is_exposed, Usage::Exposed),
    ];
    (usages.into_iter()).filter_map(|(is_wanted, usage)| is_wanted.then_some(usage))
}

/// Whether evaluating it once more changes nothing.
fn is_pure(index: &Expr) -> bool {
    struct Purity(bool);
    impl Visit for Purity {
        fn visit_expr(&mut self, expr: &Expr) {
            self.0 &= match expr {
                Expr::Binary(own) => !crate::parse::operators::is_update(&own.op),
                Expr::MethodCall(own) => ["len", "clone", "min", "max"]
                    .iter()
                    .any(|name| own.method == name),
                Expr::Cast(_) | Expr::Field(_) | Expr::Group(_) | Expr::Index(_) | Expr::Lit(_) => {
                    true
                }
                Expr::Paren(_) | Expr::Path(_) | Expr::Range(_) | Expr::Unary(_) => true,
                _ => false,
            };
            visit::visit_expr(self, expr);
        }
    }
    let mut purity = Purity(true);
    purity.visit_expr(index);
    purity.0
}

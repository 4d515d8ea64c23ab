//! How two partial results combine, and whether that is a sound way to reduce.

use std::collections::{BTreeSet, HashMap};

use super::prover::are_equal;
use super::terms::{Node, Term, Terms};
use super::{Obstacle, Start};
use crate::ir::{BinaryOp, CompareOp, Constant, Operation, Scalar};
use crate::source::data_type::DataType;

/// One scalar of an element.
#[derive(Clone)]
pub struct Field {
    pub offset: usize,
    pub scalar: Scalar,
    /// How many variants it tells apart, if it is a tag.
    variants: Option<usize>,
    /// Each tag that must have a value for this field to mean anything.
    guards: Vec<(usize, usize)>,
}

/// Fields that combine with no regard to the others.
#[derive(Clone)]
pub struct Group {
    pub fields: Vec<usize>,
    /// If not, the order matters for NaN, so no update may let one in.
    takes_nan: bool,
}

#[derive(Clone)]
pub struct Law {
    pub fields: Vec<Field>,
    pub element_bytes: usize,
    /// The fields of the two operands, and those of the result in terms of them.
    pub early: Vec<Term>,
    pub late: Vec<Term>,
    pub combined: Vec<Term>,
    pub groups: Vec<Group>,
    /// For each type in memory whose fields all combine in one way, the first of them. It stands for
    /// the others, so that an index into an array among them need not be known.
    pub alike: HashMap<Scalar, usize>,
}

fn list_fields(ty: &DataType, offset: usize, guards: &[(usize, usize)], all: &mut Vec<Field>) {
    let field = |scalar, variants| Field {
        offset,
        scalar,
        variants,
        guards: guards.to_vec(),
    };
    match ty {
        DataType::Scalar(scalar) => all.push(field(*scalar, None)),
        DataType::Array(item, length) => (0..*length)
            .for_each(|at| list_fields(item, offset + at * item.layout().size, guards, all)),
        DataType::Record(record) => (record.fields.iter())
            .for_each(|own| list_fields(&own.ty, offset + own.offset, guards, all)),
        DataType::Enum(choice) => {
            let tag = all.len();
            all.push(field(choice.tag, Some(choice.variants.len())));
            for (number, variant) in choice.variants.iter().enumerate() {
                let guards = [guards, &[(tag, number)]].concat();
                (variant.fields.iter())
                    .for_each(|own| list_fields(&own.ty, offset + own.offset, &guards, all));
            }
        }
        DataType::Reference(_) | DataType::Slice(_) | DataType::Vector(_) | DataType::Opaque => {}
    }
}

impl Law {
    /// One that still lacks `combined`.
    pub fn for_type(terms: &mut Terms, ty: &DataType) -> Self {
        let mut fields = Vec::new();
        list_fields(ty, 0, &[], &mut fields);
        let [early, late] = [(); 2].map(|()| {
            Vec::from_iter((fields.iter()).map(|own| terms.unknown(own.scalar, true, true)))
        });
        Self {
            fields,
            element_bytes: ty.layout().size.max(1),
            early,
            late,
            combined: Vec::new(),
            groups: Vec::new(),
            alike: HashMap::new(),
        }
    }

    pub fn group_of(&self, field: usize) -> &Group {
        let mut groups = self.groups.iter();
        (groups.find(|group| group.fields.contains(&field))).expect("each field is in a group")
    }

    /// Zeroes the payloads of the variants that are not active.
    fn canonical(&self, terms: &mut Terms, fields: &[usize], values: &[Term]) -> Vec<Term> {
        let each = fields.iter().zip(values).map(|(field, value)| {
            let guards = self.fields[*field].guards.iter();
            guards.fold(*value, |value, (tag, variant)| {
                let tag = values[fields
                    .binary_search(tag)
                    .expect("a tag is with its payload")];
                let wanted = terms.number(terms.scalar(tag), *variant);
                let is_active = terms.compare(CompareOp::Eq, tag, wanted);
                let zero = terms.number(terms.scalar(value), 0);
                terms.select(is_active, value, zero)
            })
        });
        each.collect()
    }

    /// Any valid value of the group's fields.
    fn any(&self, terms: &mut Terms, group: &Group, is_state: bool, may_be_nan: bool) -> Vec<Term> {
        let each = group.fields.iter().map(|field| {
            let Field {
                scalar, variants, ..
            } = self.fields[*field];
            let Some(variants) = variants else {
                return terms.unknown(scalar, is_state, may_be_nan);
            };
            (1..variants).fold(terms.number(scalar, 0), |others, variant| {
                let is_this = terms.unknown(Scalar::Bool, is_state, false);
                let this = terms.number(scalar, variant);
                terms.select(is_this, this, others)
            })
        });
        each.collect()
    }

    fn combine(
        &self,
        terms: &mut Terms,
        group: &Group,
        early: &[Term],
        late: &[Term],
    ) -> Vec<Term> {
        let mut done = HashMap::new();
        for (at, field) in group.fields.iter().enumerate() {
            done.extend([
                (self.early[*field], early[at]),
                (self.late[*field], late[at]),
            ]);
        }
        let each = group.fields.iter();
        each.map(|field| terms.replace(self.combined[*field], &mut done))
            .collect()
    }

    fn agree(&self, terms: &mut Terms, group: &Group, left: &[Term], right: &[Term]) -> bool {
        let [left, right] = [left, right].map(|side| self.canonical(terms, &group.fields, side));
        let pairs = Vec::from_iter(left.into_iter().zip(right));
        are_equal(terms, &pairs, group.fields.len() > 1)
    }

    fn is_allowed(&self, terms: &mut Terms, group: &Group, values: &[Term]) -> bool {
        let (values, yes) = (
            self.canonical(terms, &group.fields, values),
            terms.number(Scalar::Bool, 1),
        );
        group.takes_nan
            || values.into_iter().all(|value| {
                let is_number = terms.compare(CompareOp::Eq, value, value);
                !terms.scalar(value).is_float() || are_equal(terms, &[(is_number, yes)], true)
            })
    }

    /// The fields of an element as the iteration found them.
    pub fn initial(&self, terms: &mut Terms, group: &Group, element: usize) -> Vec<Term> {
        let each = group.fields.iter();
        each.map(|&field| terms.add(Node::State { element, field }, self.fields[field].scalar))
            .collect()
    }

    /// The same, combined with something that does not depend on them.
    pub fn advanced(&self, terms: &mut Terms, group: &Group, element: usize) -> Vec<Term> {
        let initial = self.initial(terms, group, element);
        let gathered = self.any(terms, group, false, group.takes_nan);
        self.combine(terms, group, &initial, &gathered)
    }

    /// Whether `update(a ⊕ b) == a ⊕ update(b)`, so that a thread may update its own part.
    pub fn is_fold(&self, terms: &mut Terms, group: &Group, element: usize, new: &[Term]) -> bool {
        let initial = self.initial(terms, group, element);
        let mut sources = new.iter().flat_map(|term| terms.sources(*term));
        if new == initial || !sources.all(|source| initial.contains(&source)) {
            return new == initial;
        }
        let update = |terms: &mut Terms, old: &[Term]| {
            let mut done = HashMap::from_iter(initial.iter().copied().zip(old.iter().copied()));
            Vec::from_iter(new.iter().map(|term| terms.replace(*term, &mut done)))
        };
        let [early, late] = [true, group.takes_nan].map(|nan| self.any(terms, group, true, nan));
        let (whole, part) = (
            self.combine(terms, group, &early, &late),
            update(terms, &late),
        );
        let (serial, parallel) = (
            update(terms, &whole),
            self.combine(terms, group, &early, &part),
        );
        self.agree(terms, group, &serial, &parallel) && self.is_allowed(terms, group, &part)
    }

    /// Has a float `min` or `max` keep a NaN that it starts with, as `if x > m { m = x }` does.
    /// Says whether there is one.
    pub fn compare_plainly(&mut self, terms: &mut Terms) -> bool {
        let mut found = false;
        for group in self.groups.iter_mut().filter(|own| own.fields.len() == 1) {
            let field = group.fields[0];
            let beats = match terms.node(self.combined[field]) {
                _ if !self.fields[field].scalar.is_float() => continue,
                Node::Apply(Operation::Binary(BinaryOp::Min, ..), _) => CompareOp::Lt,
                Node::Apply(Operation::Binary(BinaryOp::Max, ..), _) => CompareOp::Gt,
                _ => continue,
            };
            let (early, late) = (self.early[field], self.late[field]);
            let wins = terms.compare(beats, late, early);
            self.combined[field] = terms.select(wins, late, early);
            (group.takes_nan, found) = (false, true);
        }
        found
    }

    fn find_groups(&mut self, terms: &Terms) -> Result<(), Obstacle> {
        let operands = self.early.iter().zip(0..).chain(self.late.iter().zip(0..));
        let field_of = HashMap::<&Term, usize>::from_iter(operands);
        let mut groups: Vec<BTreeSet<usize>> = Vec::new();
        for (field, result) in self.combined.iter().enumerate() {
            let mut group = BTreeSet::from([field]);
            group.extend(self.fields[field].guards.iter().map(|guard| guard.0));
            for source in terms.sources(*result) {
                group.insert(*field_of.get(&source).ok_or(Obstacle::Order)?);
            }
            let (apart, joined) = groups.into_iter().partition(|own| own.is_disjoint(&group));
            groups = apart;
            group.extend(Vec::into_iter(joined).flatten());
            groups.push(group);
        }
        let each = groups.into_iter().map(|fields| Group {
            fields: fields.into_iter().collect(),
            takes_nan: true,
        });
        self.groups = each.collect();
        Ok(())
    }

    fn takes_any_order(&self, terms: &mut Terms, group: &Group) -> bool {
        let nan = group.takes_nan;
        let [first, a, b] = [true, nan, nan].map(|nan| self.any(terms, group, true, nan));
        let [ab, ba, head] = [(&a, &b), (&b, &a), (&first, &a)]
            .map(|(early, late)| self.combine(terms, group, early, late));
        let [left, right] = [(&head, &b), (&first, &ab)]
            .map(|(early, late)| self.combine(terms, group, early, late));
        self.agree(terms, group, &ab, &ba)
            && self.agree(terms, group, &left, &right)
            && self.is_allowed(terms, group, &ab)
    }

    fn is_identity(&self, terms: &mut Terms, group: &Group, late: &[Term], value: &[Term]) -> bool {
        let combined = self.combine(terms, group, value, late);
        self.agree(terms, group, &combined, value) && self.is_allowed(terms, group, late)
    }

    /// The identity of a lone number, if it is that of one of the operators.
    fn find_identity(&self, terms: &mut Terms, group: &Group, value: &[Term]) -> Option<Constant> {
        let [field] = group.fields[..] else {
            return None;
        };
        let scalar = self.fields[field].scalar;
        let ends = [0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY];
        let mut known = Vec::from(ends.map(|own| Constant::from_float(scalar, own)));
        known.extend(
            scalar
                .is_integer()
                .then(|| Constant::identity(BinaryOp::And, scalar)),
        );
        known.into_iter().find(|own| {
            let late = [terms.constant(*own)];
            self.is_identity(terms, group, &late, value)
        })
    }

    /// Proves that it is associative and commutative, and finds what copies may start as.
    pub fn verify(
        &mut self,
        terms: &mut Terms,
        identity: Option<&[Term]>,
    ) -> Result<Start, Obstacle> {
        self.find_groups(terms)?;
        let (mut is_idempotent, mut mends) = (true, identity.map(|_| Vec::new()));
        for at in 0..self.groups.len() {
            let takes_nan = self.takes_any_order(terms, &self.groups[at]);
            self.groups[at].takes_nan = takes_nan;
            let group = &self.groups[at];
            if !takes_nan && !self.takes_any_order(terms, group) {
                return Err(Obstacle::Order);
            }
            let value = self.any(terms, group, true, false);
            is_idempotent = is_idempotent && self.is_identity(terms, group, &value, &value);
            mends = mends.zip(identity).and_then(|(mut mends, all)| {
                let given = Vec::from_iter(group.fields.iter().map(|own| all[*own]));
                if !self.is_identity(terms, group, &given, &value) {
                    let offset = self.fields[group.fields[0]].offset;
                    mends.push((offset, self.find_identity(terms, group, &value)?));
                }
                Some(mends)
            });
        }
        self.find_alike(terms);
        match is_idempotent {
            true => Ok(Start::Value),
            false => mends.map(Start::Identity).ok_or(Obstacle::Identity),
        }
    }

    fn find_alike(&mut self, terms: &mut Terms) {
        let mut differing = Vec::new();
        for (at, field) in self.fields.iter().enumerate() {
            let (stored, group) = (field.scalar.in_memory(), self.group_of(at));
            let first = *self.alike.get(&stored).unwrap_or(&at);
            let [early, late] = [&self.early, &self.late].map(|own| [own[first]]);
            let is_alike = group.fields.len() == 1
                && (field.scalar, field.variants) == (self.fields[first].scalar, None)
                && self.combine(terms, group, &early, &late) == [self.combined[first]];
            differing.extend((!is_alike).then_some(stored));
            self.alike.insert(stored, first);
        }
        self.alike.retain(|scalar, _| !differing.contains(scalar));
    }
}

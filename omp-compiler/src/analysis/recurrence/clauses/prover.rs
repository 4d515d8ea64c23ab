//! Proves that two terms are always equal.
//!
//! It goes through every way in which the conditions and comparisons that it meets can turn out, and
//! compares the polynomials that are left. Float sums and products count as exact, since a
//! `reduction` may reorder them, and the two zeros count as equal.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use super::terms::{Node, Term, Terms};
use crate::ir::{BinaryOp, CompareOp, Constant, MathFn, Operation, Scalar, UnaryOp};

/// A proof that needs more is given up.
const MAX_STEPS: usize = 1 << 21;
const MAX_MONOMIALS: usize = 64;

/// The position of a [`Form`].
type Id = usize;
/// The coefficient of each product.
type Polynomial = BTreeMap<Vec<Id>, u128>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Ring {
    /// `+` and `*`.
    Numbers,
    /// `^` and `&`.
    Bits,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Form {
    Constant(Constant),
    Atom(Term),
    Apply(Operation, Vec<Id>, Scalar),
    Sum(Ring, Polynomial),
}

/// What is assumed in one case.
#[derive(Default)]
struct Case {
    forms: HashMap<Term, Id>,
    /// Of a `bool`, its value. Of a float, whether it is NaN.
    truths: HashMap<Id, bool>,
    /// The first is no greater than the second, and less if the flag is set.
    order: Vec<(Id, Id, bool)>,
    constants: Vec<(Id, Constant)>,
    choices_made: usize,
}

pub struct Prover<'a> {
    terms: &'a Terms,
    /// Whether to look into conditions and choices that don't depend on the state.
    opens_inputs: bool,
    /// Whether the state is in halves, which are computed with as `F32`.
    has_halves: bool,
    forms: Vec<Form>,
    ids: HashMap<Form, Id>,
    /// Which option the case takes at each choice, and how many there are.
    choices: Vec<(usize, usize)>,
    case: Case,
    steps: usize,
}

/// Whether the sides of each pair are equal, or both NaN, whatever the unknowns are.
pub fn are_equal(terms: &Terms, pairs: &[(Term, Term)], opens_inputs: bool) -> bool {
    let mut prover = Prover {
        terms,
        opens_inputs,
        has_halves: pairs.iter().any(|pair| terms.scalar(pair.0).is_half()),
        forms: Vec::new(),
        ids: HashMap::new(),
        choices: Vec::new(),
        case: Case::default(),
        steps: 0,
    };
    loop {
        if !pairs.iter().all(|pair| prover.agree(*pair)) || prover.steps > MAX_STEPS {
            return false;
        }
        while (prover.choices.pop_if(|(taken, all)| *taken + 1 == *all)).is_some() {}
        let Some((taken, _)) = prover.choices.last_mut() else {
            return true;
        };
        *taken += 1;
        prover.case = Case::default();
    }
}

impl Prover<'_> {
    fn agree(&mut self, (left, right): (Term, Term)) -> bool {
        let scalar = self.terms.scalar(left);
        let (left, right) = (self.form(left), self.form(right));
        left == right
            || match self.order(left, right, scalar) {
                Some(order) => order.is_eq(),
                None => self.is_nan(left) && self.is_nan(right),
            }
    }

    fn choose(&mut self, options: usize) -> usize {
        if self.case.choices_made == self.choices.len() {
            self.choices.push((0, options));
        }
        self.case.choices_made += 1;
        self.choices[self.case.choices_made - 1].0
    }

    fn id(&mut self, form: Form) -> Id {
        *self.ids.entry(form).or_insert_with_key(|form| {
            self.forms.push(form.clone());
            self.forms.len() - 1
        })
    }

    fn constant(&mut self, constant: Constant) -> Id {
        self.id(Form::Constant(match constant.scalar().is_half() {
            true => constant.cast(Scalar::F32),
            false => constant,
        }))
    }

    fn assume(&mut self, id: Id) -> bool {
        if !self.case.truths.contains_key(&id) {
            let truth = self.choose(2) == 1;
            self.case.truths.insert(id, truth);
        }
        self.case.truths[&id]
    }

    fn is_true(&mut self, id: Id) -> bool {
        match self.forms[id] {
            Form::Constant(known) => known.as_bool(),
            _ => self.assume(id),
        }
    }

    fn holds(&mut self, condition: Term) -> bool {
        let id = self.form(condition);
        self.is_true(id)
    }

    fn is_nan(&mut self, id: Id) -> bool {
        match self.forms[id] {
            Form::Constant(known) => known.as_float().is_nan(),
            Form::Atom(term)
                if let Node::Input { may_be_nan, .. } | Node::Operand { may_be_nan, .. } =
                    self.terms.node(term) =>
            {
                *may_be_nan && self.assume(id)
            }
            _ => self.assume(id),
        }
    }

    /// `None` if nothing shows that `low <= high`, and else whether `low < high`.
    fn is_below(&self, low: Id, high: Id) -> Option<bool> {
        let (mut reached, mut next) = (vec![(low, false)], 0);
        while let Some(&(at, is_strict)) = reached.get(next) {
            for (_, to, step) in self.case.order.iter().filter(|edge| edge.0 == at) {
                if !reached.contains(&(*to, is_strict || *step)) {
                    reached.push((*to, is_strict || *step));
                }
            }
            next += 1;
        }
        let arrivals = reached.into_iter().filter(|(at, _)| *at == high);
        arrivals.map(|(_, is_strict)| is_strict).max()
    }

    fn relate(&mut self, left: Id, right: Id, order: Ordering) {
        let edges = &mut self.case.order;
        edges.extend(order.is_le().then_some((left, right, order.is_lt())));
        edges.extend(order.is_ge().then_some((right, left, order.is_gt())));
    }

    /// Puts a constant in order with the others.
    fn place(&mut self, id: Id) {
        let Form::Constant(own) = self.forms[id] else {
            return;
        };
        if self.case.constants.contains(&(id, own)) {
            return;
        }
        for (other_id, other) in self.case.constants.clone() {
            if other.scalar() == own.scalar() {
                let [less, greater] =
                    [CompareOp::Lt, CompareOp::Gt].map(|op| own.compare(op, other));
                self.relate(id, other_id, greater.cmp(&less));
            }
        }
        self.case.constants.push((id, own));
    }

    /// `None` if either is NaN.
    fn order(&mut self, left: Id, right: Id, scalar: Scalar) -> Option<Ordering> {
        if scalar == Scalar::Bool {
            return Some(self.is_true(left).cmp(&self.is_true(right)));
        }
        if scalar.is_float() && (self.is_nan(left) || self.is_nan(right)) {
            return None;
        }
        let ends = [BinaryOp::Max, BinaryOp::Min].map(|op| match scalar.is_float() {
            true if op == BinaryOp::Max => Constant::from_float(scalar, f64::NEG_INFINITY),
            true => Constant::from_float(scalar, f64::INFINITY),
            false => Constant::identity(op, scalar),
        });
        let [least, most] = ends.map(|end| self.constant(end));
        for id in [least, most, left, right] {
            self.place(id);
            if !self.case.order.contains(&(id, most, false)) {
                (self.case.order).extend([(least, id, false), (id, most, false)]);
            }
        }
        self.steps += self.case.order.len();
        let (below, above) = (self.is_below(left, right), self.is_below(right, left));
        let mut options = Vec::new();
        options.extend(above.is_none().then_some(Ordering::Less));
        options.extend((below != Some(true) && above != Some(true)).then_some(Ordering::Equal));
        options.extend(below.is_none().then_some(Ordering::Greater));
        if let [only] = options[..] {
            return Some(only);
        }
        let order = options[self.choose(options.len())];
        self.relate(left, right, order);
        Some(order)
    }

    fn form(&mut self, term: Term) -> Id {
        if let Some(id) = self.case.forms.get(&term) {
            return *id;
        }
        self.steps += 1;
        let (terms, scalar) = (self.terms, self.terms.scalar(term));
        let is_choice = |operation: &Operation| {
            scalar == Scalar::Bool || matches!(operation, Operation::Select { .. })
        };
        let id = match terms.node(term) {
            Node::Constant(constant) => self.constant(*constant),
            Node::Apply(operation, operands)
                if terms.has_state(term) || self.opens_inputs && is_choice(operation) =>
            {
                self.apply(operation, operands, scalar)
            }
            Node::Apply(operation @ Operation::Cast(_), from)
                if self.has_halves && terms.scalar(from[0]).is_half()
                    || self.has_halves
                        && scalar.is_half()
                        && terms.scalar(from[0]) == Scalar::F32
                    || self.opens_inputs && terms.scalar(from[0]) == Scalar::Bool =>
            {
                self.apply(operation, from, scalar)
            }
            _ => self.id(Form::Atom(term)),
        };
        self.case.forms.insert(term, id);
        id
    }

    fn apply(&mut self, operation: &Operation, operands: &[Term], scalar: Scalar) -> Id {
        let (first, is_bool) = (operands[0], scalar == Scalar::Bool);
        let from = self.terms.scalar(first);
        let truth = match *operation {
            Operation::Select { .. } => {
                let chosen = operands[if self.holds(first) { 1 } else { 2 }];
                return self.form(chosen);
            }
            Operation::Cast(_) if from == Scalar::Bool => {
                let number = Constant::from_bool(self.holds(first)).cast(scalar);
                return self.constant(number);
            }
            Operation::Unary(UnaryOp::Not, _) if is_bool => !self.holds(first),
            Operation::Binary(op, ..) if is_bool => match (op, self.holds(first)) {
                (BinaryOp::And | BinaryOp::Min, false) => false,
                (BinaryOp::Or | BinaryOp::Max, true) => true,
                (BinaryOp::Xor, true) => !self.holds(operands[1]),
                _ => self.holds(operands[1]),
            },
            Operation::Compare(op, ..) => {
                let (left, right) = (self.form(first), self.form(operands[1]));
                let order = self.order(left, right, from);
                order.map_or(op == CompareOp::Ne, |order| match op {
                    CompareOp::Eq => order.is_eq(),
                    CompareOp::Ne => order.is_ne(),
                    CompareOp::Lt => order.is_lt(),
                    CompareOp::Le => order.is_le(),
                    CompareOp::Gt => order.is_gt(),
                    CompareOp::Ge => order.is_ge(),
                })
            }
            _ => {
                let ids = Vec::from_iter(operands.iter().map(|own| self.form(*own)));
                let known = self.arithmetic(operation, &ids, [from, scalar]);
                return known
                    .unwrap_or_else(|| self.id(Form::Apply(operation.clone(), ids, scalar)));
            }
        };
        self.constant(Constant::from_bool(truth))
    }

    fn arithmetic(&mut self, operation: &Operation, ids: &[Id], types: [Scalar; 2]) -> Option<Id> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Sub, Xor};
        let [from, scalar] = types;
        let is_narrow = |own: Scalar| own.is_half() || own == Scalar::F32;
        let ring = match *operation {
            Operation::Cast(_) if self.has_halves && is_narrow(from) && is_narrow(scalar) => {
                return Some(ids[0]);
            }
            Operation::Cast(_) if let Form::Constant(known) = self.forms[ids[0]] => {
                return Some(self.constant(known.cast(scalar)));
            }
            Operation::Binary(op @ (Min | Max), ..) => {
                let keeps_left = match self.order(ids[0], ids[1], scalar) {
                    Some(order) => order.is_lt() == (op == Min),
                    None => self.is_nan(ids[1]),
                };
                return Some(ids[usize::from(!keeps_left)]);
            }
            Operation::Binary(And | Or | Xor, ..) | Operation::Unary(UnaryOp::Not, _) => Ring::Bits,
            _ => Ring::Numbers,
        };
        let parts = Vec::from_iter(ids.iter().map(|id| self.polynomial(*id, ring)));
        let [one, minus] = [1, u128::MAX].map(|own| Polynomial::from([(Vec::new(), own)]));
        let products = match *operation {
            Operation::Binary(Add | Xor, ..) => vec![(&parts[0], &one), (&parts[1], &one)],
            Operation::Binary(Sub, ..) => vec![(&parts[0], &one), (&parts[1], &minus)],
            Operation::Binary(Mul | And, ..) => vec![(&parts[0], &parts[1])],
            Operation::Binary(Or, ..) => {
                vec![(&parts[0], &one), (&parts[1], &one), (&parts[0], &parts[1])]
            }
            Operation::Binary(Div, ..) if scalar.is_float() => {
                let inverse = self.id(Form::Apply(operation.clone(), vec![ids[1]], scalar));
                let inverse = self.polynomial(inverse, ring);
                return self.sum(ring, &[(&parts[0], &inverse)], scalar);
            }
            Operation::Unary(UnaryOp::Neg, _) => vec![(&parts[0], &minus)],
            Operation::Unary(UnaryOp::Not, _) => vec![(&parts[0], &one), (&one, &one)],
            Operation::Math(MathFn::MulAdd, _) => vec![(&parts[0], &parts[1]), (&parts[2], &one)],
            _ => return None,
        };
        self.sum(ring, &products, scalar)
    }

    fn polynomial(&self, id: Id, ring: Ring) -> Polynomial {
        let coefficient = match &self.forms[id] {
            Form::Sum(own, sum) if *own == ring => return sum.clone(),
            Form::Constant(known) if known.scalar().is_float() => {
                let mut units = [-1, 0, 1].into_iter();
                units.find_map(|unit| (f64::from(unit) == known.as_float()).then_some(unit as u128))
            }
            Form::Constant(known) if ring == Ring::Numbers || known.bits() == 0 => {
                Some(known.bits())
            }
            Form::Constant(known) => (known.unary(UnaryOp::Not).bits() == 0).then_some(1),
            _ => None,
        };
        Polynomial::from([coefficient.map_or((vec![id], 1), |own| (Vec::new(), own))])
    }

    fn sum(
        &mut self,
        ring: Ring,
        products: &[(&Polynomial, &Polynomial)],
        scalar: Scalar,
    ) -> Option<Id> {
        let mask = match ring {
            Ring::Bits => 1,
            Ring::Numbers if scalar.is_float() => u128::MAX,
            Ring::Numbers => u128::MAX >> (128 - scalar.bits()),
        };
        let mut sum = Polynomial::new();
        for (left, right) in products {
            self.steps += left.len() * right.len();
            for (first, factor) in *left {
                for (second, other) in *right {
                    let mut product = [&first[..], second].concat();
                    product.sort_unstable();
                    product.dedup_by(|one, other| ring == Ring::Bits && one == other);
                    (product.len() <= MAX_MONOMIALS).then_some(())?;
                    let own = sum.entry(product).or_default();
                    *own = own.wrapping_add(factor.wrapping_mul(*other)) & mask;
                }
            }
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        let number = match (sum.len(), sum.first_key_value()) {
            (0, _) => 0,
            (1, Some((product, 1))) if product.len() == 1 => return Some(product[0]),
            (1, Some((product, _))) if product.is_empty() && ring == Ring::Bits => -1,
            (1, Some((product, own))) if product.is_empty() => *own as i128,
            (..=MAX_MONOMIALS, _) => return Some(self.id(Form::Sum(ring, sum))),
            _ => return None,
        };
        Some(self.constant(match scalar.is_float() {
            true => Constant::from_float(scalar, number as f64),
            false => Constant::from_bits(scalar, number as u128),
        }))
    }
}

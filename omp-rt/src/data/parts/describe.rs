//! What the compiler is told of a value's parts.

use std::any::TypeId;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use omp_compiler::data_type::DataType;
use omp_compiler::parts::{self, Kind, Part};

use super::{Parts, Piece, Shape, Step};

/// Values of one type with equal hashes have the same description.
impl Hash for Parts<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for node in &self.nodes {
            match &node.kind {
                Kind::Dynamic(types) => (types.iter()).for_each(|(part, behaviour)| {
                    ((self.nodes[*part].shape.id)(), behaviour).hash(state);
                }),
                Kind::Enum { tag, .. } => tag.hash(state),
                Kind::Link { target, .. } => target.hash(state),
                _ => {}
            }
        }
    }
}

impl Parts<'_> {
    pub fn describe(&self, variable: &str) -> parts::Parts {
        let part = |(position, node): (usize, &super::Node)| Part {
            name: self.name(variable, position),
            ty: match node.kind {
                Kind::Link { .. } | Kind::Dynamic(_) | Kind::Opaque(_) => DataType::Opaque,
                _ => (node.shape.data_type)(),
            },
            kind: node.kind.clone(),
            pool: node.pool,
        };
        let all = self.nodes.iter().enumerate().map(part).collect();
        parts::Parts { all, root: 0 }
    }

    pub fn name_of_piece(&self, variable: &str, piece: usize) -> String {
        self.name(variable, self.pieces[piece].1)
    }

    /// Whether a device finds the piece's elements by their indices among many.
    pub fn is_pool(&self, piece: usize) -> bool {
        matches!(self.pieces[piece].0, Piece::Table(_))
            || self.nodes.iter().any(|node| node.pool == Some(piece))
    }

    /// The way to a node whose data have this shape, as far as the program must spell it so too.
    pub(super) fn path(&self, mut node: usize, shape: &Shape) -> Vec<&'static str> {
        let (mut path, mut is_shared) = (Vec::new(), shape.leads_to_itself());
        while let Some(parent) = self.nodes[node].parent {
            let holder = &self.nodes[parent];
            is_shared |= matches!(holder.kind, Kind::Dynamic(_)) || holder.shape.leads_to_itself();
            match self.nodes[node].step {
                Step::Member(member) => match field_name(holder.shape, member) {
                    Some(name) => path.push(name),
                    None => path.clear(),
                },
                Step::Item(_) | Step::Each => path.push("[]"),
                Step::Target => {}
            }
            node = parent;
        }
        // Other paths lead to the same pool.
        path.retain(|_| !is_shared);
        path.reverse();
        path
    }

    fn name(&self, variable: &str, node: usize) -> String {
        let Some(parent) = self.nodes[node].parent else {
            return variable.to_owned();
        };
        let outer = self.name(variable, parent);
        match self.nodes[node].step {
            Step::Member(member) => {
                let names = match (self.nodes[parent].shape.data_type)() {
                    DataType::Record(record) => {
                        Vec::from_iter(record.fields.iter().map(|own| own.name))
                    }
                    DataType::Enum(choice) => {
                        let fields = choice.variants.iter().flat_map(|variant| &variant.fields);
                        ["tag"]
                            .into_iter()
                            .chain(fields.map(|own| own.name))
                            .collect()
                    }
                    _ => return outer,
                };
                format!("{outer}.{}", names[member])
            }
            Step::Item(position) => format!("{outer}[{position}]"),
            Step::Each => format!("{outer}[..]"),
            Step::Target => outer,
        }
    }
}

/// `None` for an enum and for a type that derefs, whose fields code can reach without naming them.
fn field_name(shape: &Shape, member: usize) -> Option<&'static str> {
    thread_local!(static NAMES: RefCell<HashMap<TypeId, Vec<&'static str>>> = RefCell::default());
    let names = || match (shape.data_type)() {
        DataType::Record(own) if !own.impls.derefs => {
            Vec::from_iter(own.fields.iter().map(|own| own.name))
        }
        _ => Vec::new(),
    };
    NAMES.with_borrow_mut(|all| {
        all.entry((shape.id)())
            .or_insert_with(names)
            .get(member)
            .copied()
    })
}

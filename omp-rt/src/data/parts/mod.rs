//! Takes apart a value that owns or borrows data, into plain pieces that a device can hold.
//!
//! What the value has only one of is a piece by itself, just as if the region had named it. The
//! elements of all the `Vec`s that it reaches by one path are one piece, a *pool*.

mod describe;

use std::any::TypeId;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use foldhash::HashMap;
use omp_compiler::parts::{Behaviour, Kind, Spans, Tag, Target};

use super::atomics::Staged;
use super::links::{Concrete, Link, Pointee};
use super::scatter::{Run, Scatter};
use super::shape::Form;
use super::{DeviceValue, Shape, View, Viewable};

/// One part, and the step to it from another.
struct Node {
    shape: &'static Shape,
    kind: Kind,
    parent: Option<usize>,
    step: Step,
    pool: Option<usize>,
}

#[derive(Clone, Copy)]
enum Step {
    /// A position among the members of the parent's shape.
    Member(usize),
    Item(usize),
    Each,
    Target,
}

enum Piece {
    /// The user's data, whole or as a pool.
    Data(View<'static>),
    /// A length, and the starts and lengths of many.
    Length(usize),
    Table(Vec<[usize; 2]>),
    /// The runs of a pool of atomics, and their copy once there is one.
    Atomics(&'static Shape, Vec<(usize, usize)>, Option<Staged>),
}

/// The user's borrow lasts for `'a`.
pub struct Parts<'a> {
    nodes: Vec<Node>,
    /// Each with the node that names it. The first is the pool of a slice's own elements, or nothing.
    pieces: Vec<(Piece, usize)>,
    borrow: PhantomData<&'a mut ()>,
}

struct Pool {
    piece: usize,
    element: usize,
    is_mutable: bool,
    is_atomic: bool,
    /// The first address of each run, and how many elements it has.
    runs: Vec<(usize, usize)>,
    elements: usize,
    /// How many of the runs have had their own links followed.
    followed: usize,
    /// Where each run starts, if links share them.
    starts: HashMap<(usize, usize), usize>,
    links: usize,
}

/// The links at one node.
struct Links {
    node: usize,
    link: Link,
    is_mutable: bool,
    /// A pool, or a position among the sets of types.
    target: usize,
    /// Each one's start and length. For a trait object, its position and its type's.
    spans: Vec<[usize; 2]>,
}

/// The types that have been met behind one kind of trait object.
struct Types {
    key: (TypeId, bool),
    node: usize,
    pools: Vec<(Concrete, usize)>,
}

#[derive(Default)]
struct Walk {
    nodes: Vec<Node>,
    pieces: Vec<(Piece, usize)>,
    pools: Vec<Pool>,
    links: Vec<Links>,
    /// For each node that is a link to a pool, its position in `links`.
    links_of: Vec<usize>,
    types: Vec<Types>,
    /// The pools of types that lead to themselves.
    by_type: Vec<((TypeId, bool), usize)>,
}

/// Where a node is: in the one value, or at an offset in each element of a pool.
#[derive(Clone, Copy)]
enum Place {
    At(NonNull<u8>),
    Pooled { pool: usize, offset: usize },
}

const TOO_MANY_ARRAYS: &str = "is one of many arrays with strides, which a device can't gather: use one array with one more axis, or `Vec`s";

impl<'a> Parts<'a> {
    pub fn of(view: View<'a>) -> Self {
        let mut walk = Walk::default();
        // SAFETY: it is borrowed for as long as the parts are.
        let view = unsafe { view.detached() };
        let is_pool = view.slice_length().is_some() && view.axes().is_none();
        walk.pieces
            .extend((!is_pool).then_some((Piece::Data(View::nothing()), 0)));
        match view.slice_length() {
            None if view.concrete().is_none() => {
                let place = Place::At(view.first());
                walk.part(view.shape(), place, view.is_mutable(), (None, Step::Target));
            }
            _ => {
                let node = walk.node(<[()]>::OMP_SHAPE, (None, Step::Target));
                walk.lead(node, None, view);
            }
        }
        walk.finish()
    }

    pub fn piece_count(&self) -> usize {
        self.pieces.len()
    }

    pub fn pieces(&mut self) -> impl Iterator<Item = View<'_>> {
        self.pieces.iter_mut().map(|(piece, _)| match piece {
            Piece::Data(view) => view.reborrow().of_owner(),
            Piece::Length(length) => length.omp_view(),
            Piece::Table(spans) => spans.omp_view(),
            Piece::Atomics(shape, runs, staged) => {
                // SAFETY: the runs are of atomics that are part of what is borrowed.
                let copy = || unsafe { Staged::new(shape, std::mem::take(runs)) };
                staged.get_or_insert_with(copy).view()
            }
        })
    }

    /// The addresses of its atomics, until there is a copy of those.
    pub fn atomics(&self) -> impl Iterator<Item = Range<usize>> {
        let pools = self.pieces.iter().filter_map(|(piece, _)| match piece {
            Piece::Atomics(shape, runs, _) => Some((shape.host_size, runs)),
            _ => None,
        });
        pools.flat_map(|(size, runs)| {
            runs.iter()
                .map(move |(first, count)| *first..first + count * size)
        })
    }

    /// Makes a region's changes to the copies of atomics. Says whether nothing else had changed those.
    pub fn commit(&mut self) -> bool {
        self.pieces
            .iter_mut()
            .fold(true, |is_clean, (piece, _)| match piece {
                Piece::Atomics(.., Some(staged)) => staged.commit() && is_clean,
                _ => is_clean,
            })
    }

    /// The pieces that are worth keeping on a device. A small value goes with each launch.
    pub fn into_buffers(self) -> impl Iterator<Item = View<'a>> {
        (self.pieces.into_iter()).filter_map(|(piece, _)| piece.into_buffer())
    }

    /// The same, each with the fields and elements that surely lead to it.
    pub fn into_buffers_with_paths(mut self) -> Vec<(Vec<&'static str>, View<'a>)> {
        let pieces = std::mem::take(&mut self.pieces).into_iter();
        let buffers = pieces.filter_map(|(piece, node)| Some((piece.into_buffer()?, node)));
        buffers
            .map(|(view, node)| (self.path(node, view.shape()), view))
            .collect()
    }
}

impl Piece {
    fn into_buffer(self) -> Option<View<'static>> {
        match self {
            Self::Data(view) if view.bytes() > 0 && !view.is_small() => Some(view.of_owner()),
            _ => None,
        }
    }
}

impl Walk {
    fn node(&mut self, shape: &'static Shape, (parent, step): (Option<usize>, Step)) -> usize {
        self.nodes.push(Node {
            shape,
            kind: Kind::Compound(Vec::new()),
            parent,
            step,
            pool: None,
        });
        self.links_of.push(usize::MAX);
        self.nodes.len() - 1
    }

    fn piece(&mut self, piece: Piece, node: usize) -> usize {
        self.pieces.push((piece, node));
        self.pieces.len() - 1
    }

    fn part(
        &mut self,
        shape: &'static Shape,
        place: Place,
        mutable: bool,
        way: (Option<usize>, Step),
    ) -> usize {
        let node = self.node(shape, way);
        self.fill_in(node, place, mutable);
        node
    }

    fn fill_in(&mut self, node: usize, place: Place, mutable: bool) {
        let shape = self.nodes[node].shape;
        let mut inner = |shape, (host, device): (usize, usize), step| {
            let place = match place {
                // SAFETY: the offset is of a part of the value.
                Place::At(value) => Place::At(unsafe { value.add(host) }),
                Place::Pooled { pool, offset } => Place::Pooled {
                    pool,
                    offset: offset + device,
                },
            };
            self.part(shape, place, mutable, (Some(node), step))
        };
        let kind = match (&shape.form, place) {
            (_, Place::At(value)) if shape.is_plain => {
                // SAFETY: the value has this shape, and is part of what is borrowed.
                let view = unsafe { View::from_raw(value, shape, None, mutable) };
                Kind::Piece(self.piece(Piece::Data(view), node))
            }
            (_, Place::Pooled { pool, offset }) if shape.is_plain => Kind::Field {
                pool: self.pools[pool].piece,
                offset,
            },
            (Form::Opaque(problem), _) => Kind::Opaque(problem()),
            (Form::Link(link), _) => return self.link(node, *link, place, mutable),
            _ if let Some((item, length)) = shape.array => {
                let offsets = |at| (at * item.host_size, at * item.layout.size);
                Kind::Compound(Vec::from_iter(
                    (0..length).map(|at| inner(item, offsets(at), Step::Item(at))),
                ))
            }
            (Form::Enum(_), Place::At(value)) => {
                let mut fields = vec![None; shape.members.len() - 1];
                // SAFETY: the value has this shape.
                let (tag, found) = unsafe { shape.variant(value) };
                for (member, host) in found {
                    let own = shape.members[member].shape;
                    fields[member - 1] = Some(inner(own, (host, 0), Step::Member(member)));
                }
                let tag = Tag::Known(tag);
                Kind::Enum { tag, fields }
            }
            (form, _) => {
                let members = shape.members.iter().enumerate().map(|(at, own)| {
                    let offsets = (own.host_offset.unwrap_or(0), own.offset);
                    inner(own.shape, offsets, Step::Member(at))
                });
                match (form, Vec::from_iter(members)) {
                    (Form::Enum(_), members) => Kind::Enum {
                        tag: Tag::Part(members[0]),
                        fields: members[1..].iter().copied().map(Some).collect(),
                    },
                    (_, members) => Kind::Compound(members),
                }
            }
        };
        self.nodes[node].kind = kind;
    }

    fn link(&mut self, node: usize, link: Link, place: Place, mutable: bool) {
        let mutable = mutable && !link.is_shared;
        match place {
            Place::At(own) if link.pointee == Pointee::Atomic => {
                self.pooled_link(node, link, mutable);
                self.follow(node, Some(own));
            }
            // SAFETY: the link is part of what is borrowed.
            Place::At(own) => self.lead(node, link.borrow, unsafe { (link.follow)(own, mutable) }),
            Place::Pooled { .. } if link.pointee == Pointee::Array => {
                self.nodes[node].kind = Kind::Opaque(TOO_MANY_ARRAYS.to_owned());
            }
            Place::Pooled { .. } => self.pooled_link(node, link, mutable),
        }
    }

    /// Makes `node` the one link to `view`.
    fn lead(&mut self, node: usize, borrow: Option<bool>, view: View<'static>) {
        let (shape, is_slice) = (view.shape(), view.slice_length().is_some());
        let way = (Some(node), Step::Target);
        if view.axes().is_some() && !shape.is_plain {
            let problem =
                "is an array whose elements are more than plain data: use a `Vec` of them";
            return self.nodes[node].kind = Kind::Opaque(problem.to_owned());
        }
        let part = if let Some(concrete) = view.concrete() {
            let set = self.node(shape, way);
            let own = self.node(shape, (Some(set), Step::Target));
            self.lead(own, None, view.without_concrete());
            self.nodes[set].kind = Kind::Dynamic(vec![(own, concrete.behaviour)]);
            set
        } else if shape.is_plain {
            let part = self.node(shape, way);
            self.nodes[part].kind = Kind::Piece(self.piece(Piece::Data(view), part));
            part
        } else if is_slice || shape.leads_to_itself() {
            let link = Link {
                target: || <()>::OMP_SHAPE,
                pointee: if is_slice {
                    Pointee::Slice
                } else {
                    Pointee::One
                },
                borrow,
                is_shared: false,
                follow: |_, _| unreachable!("it is in no pool"),
            };
            let pool = self.pool_for(shape, view.is_mutable(), (node, is_slice));
            self.add_links(node, link, view.is_mutable(), pool);
            return self.add_span(self.links_of[node], &view);
        } else {
            self.part(shape, Place::At(view.first()), view.is_mutable(), way)
        };
        let target = Target {
            part,
            is_slice: false,
            spans: Spans::Aligned,
        };
        self.nodes[node].kind = Kind::Link { borrow, target };
    }

    fn pooled_link(&mut self, node: usize, link: Link, mutable: bool) {
        let shape = (link.target)();
        let target = if link.pointee == Pointee::Dynamic {
            let key = ((shape.id)(), mutable);
            (self.types.iter().position(|own| own.key == key)).unwrap_or_else(|| {
                let (node, pools) = (self.node(shape, (Some(node), Step::Target)), Vec::new());
                self.types.push(Types { key, node, pools });
                self.types.len() - 1
            })
        } else {
            self.pool_for(shape, mutable, (node, link.pointee == Pointee::Slice))
        };
        self.add_links(node, link, mutable, target);
    }

    fn add_links(&mut self, node: usize, link: Link, is_mutable: bool, target: usize) {
        if link.pointee != Pointee::Dynamic {
            self.pools[target].links += 1;
            self.pools[target].is_atomic = link.pointee == Pointee::Atomic;
        }
        self.links_of[node] = self.links.len();
        self.links.push(Links {
            node,
            link,
            is_mutable,
            target,
            spans: Vec::new(),
        });
    }

    /// A tree's nodes are all in one pool, whichever link leads to each.
    fn pool_for(&mut self, shape: &'static Shape, mutable: bool, way: (usize, bool)) -> usize {
        if !shape.leads_to_itself() {
            return self.new_pool(shape, mutable, way);
        }
        let key = ((shape.id)(), mutable);
        if let Some((_, pool)) = self.by_type.iter().find(|own| own.0 == key) {
            return *pool;
        }
        self.by_type.push((key, self.pools.len()));
        self.new_pool(shape, mutable, way)
    }

    fn new_pool(
        &mut self,
        shape: &'static Shape,
        is_mutable: bool,
        (parent, is_slice): (usize, bool),
    ) -> usize {
        let step = if is_slice { Step::Each } else { Step::Target };
        let (pool, element) = (self.pools.len(), self.node(shape, (Some(parent), step)));
        let piece = self.piece(Piece::Length(0), parent);
        self.nodes[element].pool = Some(piece);
        self.pools.push(Pool {
            piece,
            element,
            is_mutable,
            is_atomic: false,
            runs: Vec::new(),
            elements: 0,
            followed: 0,
            starts: HashMap::default(),
            links: 0,
        });
        self.fill_in(element, Place::Pooled { pool, offset: 0 }, is_mutable);
        pool
    }

    /// Puts the target of one more of the links in its pool.
    fn add_span(&mut self, links: usize, view: &View<'_>) {
        let Links {
            link,
            target,
            is_mutable,
            ..
        } = self.links[links];
        let length = view.slice_length().unwrap_or(1);
        let (pool, second) = match view.concrete() {
            Some(concrete) => self.pool_of_type(target, concrete, is_mutable),
            None => (target, length),
        };
        let pool = &mut self.pools[pool];
        // Text is never written, whoever owns it.
        pool.is_mutable &= view.is_mutable();
        let (run, mut start) = ((view.exposed_address(), length), pool.elements);
        match link.is_shared.then(|| pool.starts.entry(run)) {
            _ if length == 0 => {}
            Some(Entry::Occupied(known)) => start = *known.get(),
            entry => {
                if let Some(entry) = entry {
                    entry.insert_entry(start);
                }
                pool.runs.push(run);
                pool.elements += length;
            }
        }
        self.links[links].spans.push([start, second]);
    }

    /// Also gives the type's position in its set.
    fn pool_of_type(&mut self, set: usize, concrete: Concrete, mutable: bool) -> (usize, usize) {
        let mut known = self.types[set].pools.iter();
        let which = known.position(|(own, _)| own.is_same(&concrete));
        let which = which.unwrap_or_else(|| {
            let pool = self.new_pool(concrete.shape, mutable, (self.types[set].node, false));
            self.types[set].pools.push((concrete, pool));
            self.types[set].pools.len() - 1
        });
        (self.types[set].pools[which].1, which)
    }

    /// Follows the links of a part of one element. `None` stands for a variant that it doesn't have.
    fn follow(&mut self, node: usize, value: Option<NonNull<u8>>) {
        let shape = self.nodes[node].shape;
        // SAFETY: the offset is of a part of the value.
        let at = |offset| value.map(|value| unsafe { value.add(offset) });
        if let Some(links) = self.links.get_mut(self.links_of[node]) {
            let Some(value) = value else {
                return links.spans.push([0, 0]);
            };
            // SAFETY: the link is part of what is borrowed.
            let view = unsafe { (links.link.follow)(value, links.is_mutable) };
            return self.add_span(self.links_of[node], &view);
        }
        if shape.is_plain {
            return;
        }
        let found = match (&shape.form, value) {
            // SAFETY: the value has this shape.
            (Form::Enum(_), Some(value)) => unsafe { shape.variant(value).1 },
            _ => Default::default(),
        };
        for position in 0.. {
            let (inner, value) = match &self.nodes[node].kind {
                Kind::Compound(parts) if position < parts.len() => {
                    let offset = match shape.array {
                        Some((item, _)) => Some(position * item.host_size),
                        None => shape.members[position].host_offset,
                    };
                    (parts[position], offset.and_then(at))
                }
                Kind::Enum { fields, .. } if let Some(Some(field)) = fields.get(position) => {
                    let offset = found.iter().find(|own| own.0 == position + 1);
                    (*field, offset.and_then(|own| at(own.1)))
                }
                _ => return,
            };
            self.follow(inner, value);
        }
    }

    fn finish<'a>(mut self) -> Parts<'a> {
        let is_open = |pool: &Pool| pool.followed < pool.runs.len();
        while let Some(at) = self.pools.iter().position(is_open) {
            let pool = &mut self.pools[at];
            let (element, (address, length)) = (pool.element, pool.runs[pool.followed]);
            let shape = self.nodes[element].shape;
            pool.followed += 1;
            if !shape.has_links {
                pool.followed = pool.runs.len();
                continue;
            }
            for position in 0..length {
                let value =
                    std::ptr::with_exposed_provenance_mut(address + position * shape.host_size);
                self.follow(element, NonNull::new(value));
            }
        }
        for links in std::mem::take(&mut self.links) {
            let (node, borrow) = (links.node, links.link.borrow);
            let target = self.target(links);
            self.nodes[node].kind = Kind::Link { borrow, target };
        }
        for Types { node, pools, .. } in &self.types {
            let element = |(own, pool): &(Concrete, usize)| -> (usize, Behaviour) {
                (self.pools[*pool].element, own.behaviour)
            };
            self.nodes[*node].kind = Kind::Dynamic(pools.iter().map(element).collect());
        }
        for pool in self.pools {
            let shape = self.nodes[pool.element].shape;
            self.pieces[pool.piece].0 = match pool.is_atomic {
                true => Piece::Atomics(shape, pool.runs, None),
                false => Piece::Data(pool.view(shape)),
            };
        }
        Parts {
            nodes: self.nodes,
            pieces: self.pieces,
            borrow: PhantomData,
        }
    }

    fn target(
        &mut self,
        Links {
            node,
            link,
            target,
            mut spans,
            ..
        }: Links,
    ) -> Target {
        let is_slice = link.pointee == Pointee::Slice;
        let (part, is_exclusive) = match link.pointee {
            Pointee::Dynamic => {
                let Types { node, pools, .. } = &self.types[target];
                (spans.iter_mut()).for_each(|span| *span = [span[0] * pools.len() + span[1], 1]);
                (*node, false)
            }
            _ => {
                let pool = &self.pools[target];
                (pool.element, pool.links == 1 && !link.is_shared)
            }
        };
        let length = spans.first().map_or(usize::from(!is_slice), |span| span[1]);
        let is_even = (spans.iter().zip(0..)).all(|(span, at)| *span == [at * length, length]);
        let spans = match is_even {
            true if is_slice => Spans::Even(self.piece(Piece::Length(length), node)),
            true if length == 1 => Spans::Aligned,
            _ => {
                let longest = spans.iter().map(|span| span[1]).max().unwrap_or(0);
                Spans::Listed {
                    longest: is_exclusive.then(|| self.piece(Piece::Length(longest), node)),
                    table: self.piece(Piece::Table(spans), node),
                }
            }
        };
        Target {
            part,
            is_slice,
            spans,
        }
    }
}

impl Pool {
    fn view(&self, shape: &'static Shape) -> View<'static> {
        let (leaf, mut runs, mut start) = (shape.leaf(), Vec::<Run>::new(), 0);
        for (address, elements) in self.runs.iter().filter(|_| shape.host_size > 0) {
            let leaves = elements * shape.leaves();
            let address = *address;
            runs.extend((leaves > 0).then_some(Run {
                address,
                start,
                leaves,
            }));
            start += leaves;
        }
        let first = runs
            .first()
            .map(|run| std::ptr::with_exposed_provenance_mut(run.address));
        let first = first.and_then(NonNull::new).unwrap_or(NonNull::dangling());
        // SAFETY: each run is of values of this shape that are part of what is borrowed, and those
        // of a mutable pool are borrowed exclusively.
        unsafe {
            let view = View::from_raw(first, shape, Some(self.elements), self.is_mutable);
            match runs.len() {
                0 | 1 => view,
                _ => view.scattered(Arc::new(Scatter::new(runs, leaf.host_size))),
            }
        }
    }
}
